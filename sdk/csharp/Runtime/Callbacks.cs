#nullable enable
using System;
using System.Collections.Generic;

namespace Worldkeep
{
    /// <summary>Something that has a callback due.</summary>
    internal interface INotice
    {
        void Fire();
    }

    /// <summary>Within one message, callbacks fire in this order.</summary>
    internal enum Stage
    {
        Status,
        Rows,
        Subscriptions,
        Events,
        Results,
    }

    /// <summary>The callbacks that are due. One that throws leaves the rest for the next poll.</summary>
    internal sealed class Callbacks
    {
        private readonly Queue<INotice>[] stages = new Queue<INotice>[(int)Stage.Results + 1];

        public Callbacks()
        {
            for (int at = 0; at < stages.Length; at++) stages[at] = new Queue<INotice>();
        }

        public void Add(Stage stage, INotice notice) => stages[(int)stage].Enqueue(notice);

        public void Add(Stage stage, Action action) => Add(stage, new Deferred(action));

        /// <summary>Fires those that are due now. A callback that makes another due cannot keep this going.</summary>
        public void Fire()
        {
            foreach (Queue<INotice> stage in stages)
            {
                for (int left = stage.Count; left > 0; left--) stage.Dequeue().Fire();
            }
        }

        private sealed class Deferred : INotice
        {
            private readonly Action action;

            public Deferred(Action action) => this.action = action;

            public void Fire() => action();
        }
    }
}
