// What the page reads of the API's answers. docs/openapi.yaml has every field.

interface MarkdownNode { kind?: string; text?: string; detail?: string; children?: MarkdownNode[] }
interface MarkdownDocument { blocks: MarkdownNode[]; settled_blocks: number; settled_lines: number }
interface Spending { input_tokens: number; output_tokens: number; unpriced_tokens: number; micro_usd: number }
interface Day extends Spending { day: string }
interface Conversation { name: string; title: string; updated: string }
interface Passage { id: number; conversation: string; time: string; text: string }
interface ToolCall { id: string; name: string; arguments: string }
interface Message {
  id: number; time: string; role: string; text: string; attached?: string; blocks?: MarkdownNode[];
  images?: number; calls?: ToolCall[]; call_id?: string; failed?: boolean; ending?: Ending; keys?: string[];
}
interface Ending { message: number; notices?: string; failure?: string }
interface Turn {
  id: number; conversation: string; state: "waiting" | "running" | "done"; message?: number;
  result?: { failure?: { code: string; message: string; hint?: string } };
}
interface Progress { text: string; call_id: string; tool?: string; diff?: string }
interface Approval {
  id: string; conversation: string; schedule?: string; summary: string; once: string; for_conversation?: string; always?: string; bash?: string; expires: string;
  items: { tool: string; target: string; diff?: string; rule: string; reason: string }[];
}
interface AuditRecord {
  id: number; time: string; turn: string; conversation: string; from: string; tool: string; target: string;
  outcome: string; rule: string; reason: string; tokens: number; micro_usd: number; name?: string; allowed_by?: string; approver?: string;
}
interface Change { turn: string; time: string; conversation: string; from: string; files: number; outside?: number; request?: string; undoes?: string; undone: boolean }
interface FileDiff { path: string; summary: string; patch?: string }
interface UndoReport { restored: number; outside?: string[]; overtaken?: string[]; kept?: string[]; uncovered?: string[]; lost?: string[]; spared?: string[] }
interface Status {
  workspace: string; config: string; provider: string; model: string; level: string; sandbox: string; unconfined?: string;
  actions_last_hour: number; max_actions_per_hour: number; today: Spending; max_cost_per_day_cents: number; max_tokens_per_day: number;
  parts: { name: string; healthy: boolean; detail: string; since: string }[];
}
interface Note { id: number; version: number; key?: string; text: string; time: string; author: string; person?: string; state: string }
interface Schedule {
  id: number; kind: string; text: string; when: string; on_mail?: string; next: string; author: string; to?: { channel: string; chat: string };
  paused?: boolean; running?: boolean; failures?: number;
  last_run?: Run;
}
interface Run { job: number; kind: string; started: string; outcome: string; output: string; delivery_error?: string }
interface Job { id: number; kind: string; command: string; conversation: string; started: string; output?: string }
interface Held { id: number; path: string; time: string; conversation: string; instruction: boolean; link: boolean; diff: string }
interface Grant { id: number; allows: string; workspace: string; time: string }
interface PairedClient { id: string; name: string; paired?: string; current: boolean }

// What the browser keeps. A withdrawn message is to go back to its box, for that reason, unless it has begun.
interface KeptFile { id: string; name: string; size: number }
interface Piece { key?: string; time: number; text: string; files: KeptFile[]; reason?: string }
interface Sent { key: string; conversation: string; time: number; text: string; files: KeptFile[]; turn?: number; withdrawn?: string }

// What the page's parts tell each other.
interface Happenings {
  ready: object; message: Message; text: Progress; call: Progress; result: Progress; notice: Progress; output: Progress; ending: Ending;
  turn: Turn; approval: Approval; connected: boolean; approvals: Approval[];
  caughtUp: null; stale: null; readdressed: null; uploading: string; returned: Sent; deleted: string;
}

// The part of the address after #/. The signal aborts when the owner leaves the view.
interface Visit { path: string[]; query: URLSearchParams; signal: AbortSignal }
type Child = Node | string | false | undefined | null;
