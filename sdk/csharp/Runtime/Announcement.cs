#nullable enable
namespace Worldkeep
{
    /// <summary>A broadcast or a restart notice, from the server's operator.</summary>
    public sealed class Announcement
    {
        internal Announcement(string text, Duration? restartIn) => (Text, RestartIn) = (text, restartIn);

        /// <summary>Plain text, of up to 4 KiB. It may be empty. Show it with rich text turned off.</summary>
        public string Text { get; }

        /// <summary>The time left until the server restarts, if this warns of that.</summary>
        public Duration? RestartIn { get; }
    }
}
