#nullable enable
using System;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Worldkeep
{
    /// <summary>How a call went.</summary>
    public enum CallOutcome
    {
        /// <summary>The client was closed or turned away, or lost its link under an input. It ran once or not at all.</summary>
        Unknown,

        /// <summary>It ran once and is durable, and the cache shows it.</summary>
        Committed,

        /// <summary>It changed nothing.</summary>
        Failed,
    }

    /// <summary>The end of a call.</summary>
    public sealed class CallResult
    {
        internal static readonly CallResult Committed = new CallResult(CallOutcome.Committed, null);

        private CallResult(CallOutcome outcome, string? reason) => (Outcome, Reason) = (outcome, reason);

        /// <summary>How it went.</summary>
        public CallOutcome Outcome { get; }

        /// <summary>The reducer's error or some other cause. It is null if the call committed.</summary>
        public string? Reason { get; }

        /// <summary>Whether it committed.</summary>
        public bool IsCommitted => Outcome == CallOutcome.Committed;

        /// <summary>The outcome and its reason.</summary>
        public override string ToString() => Reason == null ? $"{Outcome}" : $"{Outcome}: {Reason}";

        internal static CallResult Failed(string reason) => new CallResult(CallOutcome.Failed, reason);

        internal static CallResult Unknown(string reason) => new CallResult(CallOutcome.Unknown, reason);
    }

    /// <summary>A call of a reducer. Its result comes inside <see cref="Client.Poll"/>, so never block on it.</summary>
    public sealed class Call : INotice
    {
        private Action<CallResult>? callbacks;
        private TaskCompletionSource<CallResult>? source;

        internal Call(string reducer, string signature, byte[] arguments, bool isInput) =>
            (Reducer, Signature, Arguments, IsInput) = (reducer, signature, arguments, isInput);

        /// <summary>The reducer's name in the schema.</summary>
        public string Reducer { get; }

        /// <summary>The result, or null until a poll has delivered it.</summary>
        public CallResult? Result { get; private set; }

        /// <summary>The result as a task. A call that fails does not make it throw.</summary>
        public Task<CallResult> Task
        {
            get
            {
                source ??= new TaskCompletionSource<CallResult>();
                if (Result != null) source.TrySetResult(Result);
                return source.Task;
            }
        }

        internal string Signature { get; }
        internal byte[] Arguments { get; }
        internal bool IsInput { get; }
        internal bool IsAnswered { get; set; }
        internal long SentAfter { get; set; }
        internal CallResult? Undelivered { get; set; }

        /// <summary>Runs <paramref name="callback"/> with the result, at once if that has been delivered.</summary>
        public Call Then(Action<CallResult> callback)
        {
            if (Result == null) callbacks += callback;
            else callback(Result);
            return this;
        }

        /// <summary>Lets a call be awaited.</summary>
        public TaskAwaiter<CallResult> GetAwaiter() => Task.GetAwaiter();

        void INotice.Fire()
        {
            Result = Undelivered!;
            source?.TrySetResult(Result);
            callbacks?.Invoke(Result);
        }
    }
}
