// What the hub answers, as in src/fleet/view.rs. Times are Unix milliseconds.

export interface Thresholds {
  memory_limit?: string | null;
  restart_every?: string | null;
  countdown?: string | null;
}

export interface Status {
  phase: string;
  halted_for: string | null;
  profile: string;
  started_ms: number | null;
  restarts: number;
  memory_bytes: number;
  memory_limit_bytes: number | null;
  players: number | null;
  thresholds: Thresholds;
  backups: { name: string; time_ms: number; bytes: number }[];
  alerts: { time_ms: number; kind: string; text: string }[];
}

export type Deed =
  | { do: "broadcast"; text: string }
  | { do: "backup" | "restart" }
  | { do: "restore"; backup: string }
  | { do: "set_thresholds"; thresholds: Thresholds };

export interface Order {
  id: number;
  host: string;
  order: Deed;
  by: string;
  given_ms: number;
  state: string;
  outcome: string;
}

export interface Host {
  name: string;
  link: "new" | "online" | "offline" | "revoked";
  heard_ms: number | null;
  status: Status | null;
  orders: Order[];
}

export interface Rollout {
  id: number;
  hosts: string[];
  done: number;
  by: string;
  started_ms: number;
  state: "running" | "done" | "failed" | "cancelled";
  outcome: string;
}

export interface Fleet {
  now_ms: number;
  hosts: Host[];
  rollout: Rollout | null;
}
