// The names and limits that `protocol/` states for Rust. `cases.json` keeps the two the same.

export const FORMAT = 2;
export const FIRST_FORMAT = 1;

export const NUMBER_TAG = 'conductor-ai:number';
export const EXTRAS = 'conductor-ai:input';
export const PACKED = 'conductor-ai:team';
export const ATTACHMENTS = 'conductor-ai:attachments';
export const IMAGE_KEY = 'conductor-ai:image';

export const FORKED_CALL = 'conductor-ai call';
export const CALL_STEP = 'call_';
export const FINISH_VIDEO = 'conductor_ai_finish_video';
export const SEARCH_TOOL = 'search_tools';
export const DONE = 'DONE';
export const OUT_OF_TOKENS = 'the reply reached the token limit; raise `max_tokens`';

export const REDELIVERIES = 10;
export const NO_LEASE = { name: 'conductor_ai_wait', retryCount: 0, responseTimeoutSeconds: 0 };
export const MAX_RESULT_BYTES = 262144;
export const MAX_RESULT_DEPTH = 100;
export const MAX_ARGUMENT_DEPTH = 64;
export const MAX_PLAN_STEPS = 200;

export const MAX_PAYLOAD_BYTES = 3000000;
export const MAX_INLINE_BYTES = 1024;
export const MAX_SHORTCUT_BYTES = 750000;
export const AGAIN = 'again';
export const TOO_LONG = 'too_long';
export const HELD = '_agent_results';
export const NO_ROOM =
  'The call has run, but the results of this turn are too large together. Make fewer calls at a time.';
export const NOT_RUN = 'The call was not run.';
export const DECISIONS = '_agent_decisions';
export const IS_EDITED = '_agent_is_edited';
export const CLEARED = '[An old result, cleared to save room.]';
export const SUMMARY_HEADING =
  'This is a summary of the earlier turns, which have been removed to save room:\n\n';
