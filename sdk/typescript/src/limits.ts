// Every bound and period of the client.

/** A call's arguments, as the server limits them. */
export const ARGS_BYTES_MAX = 512 << 10;
/** A message is sent once it is this large, so that the next call still fits the server's 1 MiB. */
export const MESSAGE_BYTES_SOFT = 64 << 10;
/** The server closes a connection whose query is past one of these three. */
export const QUERY_BYTES_MAX = 16 << 10;
export const QUERY_PARAMETERS_MAX = 256;
export const AREA_TABLES_MAX = 64;
/** Entities in a block of a datagram. */
export const BLOCK_ENTITIES_MAX = 128;
/** Calls that wait to be sent. A minute of calls at 60 a second fits. */
export const WAITING_CALLS_MAX = 4096;
/** How far past the oldest unanswered call the server keeps receipts. */
export const RECEIPT_WINDOW_CALLS = 256;

/** The period of the client's only timer, and so the longest that an acknowledgement waits. */
export const BEAT_MS = 50;
/** A link from which nothing has come for this long is lost. */
export const SILENCE_MS_MAX = 8000;
/** Beats that a ping must also go unanswered, since a hidden tab may have only one a minute. */
export const UNANSWERED_BEATS_MIN = 4;
/** How long a close waits for the server's answer, in Node. */
export const CLOSE_MS_MAX = 1000;
export const RETRY_MS_MIN = 100;
export const RETRY_MS_MAX = 5000;
/** A link that has lasted this long starts the retries afresh. */
export const STEADY_LINK_MS = 1000;
/** Once `poll` has not been called for this long, messages are applied as they come. */
export const POLL_PATIENCE_MS = 500;

export const PING_MS = 2000;
/** The first pings are a beat or two apart, to set the clock early. */
export const QUICK_PINGS = 4;
export const QUICK_PING_MS = 100;
export const ROUND_TRIPS_KEPT = 8;

/** Ticks between a row's updates past which it is taken to have stood still. Far rows have 8. */
export const UPDATE_GAP_TICKS_MAX = 20;
/** The span in which the promptest update sets the phase of the server's ticks. */
export const TICK_PHASE_WINDOW_MS = 2000;
/** A phase that is off by more than this is corrected at once, and not gradually. */
export const TICK_PHASE_SNAP_MS = 500;

/** How long a row stays subscribed to exactly, after a prediction has changed it. */
export const PIN_MS = 10_000;
/** Such rows at one time: a quarter of a connection's views. A call that needs more waits. */
export const PINS_MAX = 128;
/** Unanswered calls that are predicted. Each runs again on every change to what they read. */
export const PREDICTED_CALLS_MAX = 256;
/** Operations on tables in one prediction. A call that makes more waits. */
export const PREDICTION_OPERATIONS_MAX = 100_000;
