#nullable enable
namespace Worldkeep.Wire
{
    /// <summary>How generated code calls reducers.</summary>
    public sealed class Caller
    {
        private readonly Writer arguments = new Writer();
        private readonly Client client;
        private readonly bool isInput;

        private Caller(Client client, bool isInput) => (this.client, this.isInput) = (client, isInput);

        /// <summary>A caller whose calls survive a lost link.</summary>
        public static Caller OfCalls(Client client) => new Caller(client, false);

        /// <summary>A caller whose calls are never repeated.</summary>
        public static Caller OfInputs(Client client) => new Caller(client, true);

        /// <summary>An empty writer for the next call's arguments.</summary>
        public Writer Arguments() => arguments.Clear();

        /// <summary>Makes a call.</summary>
        public Call Send(string reducer, string signature, Writer written) =>
            client.Send(reducer, signature, written.ToArray(), isInput);
    }
}
