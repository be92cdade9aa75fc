//! How much a template may ask for. docs/templates.md states these.

pub const TEMPLATE_BYTES: usize = 1 << 20;
pub const OUTPUT_BYTES: usize = 8 << 20;
/// minijinja's fuel: one for each instruction, and for each 64 bytes that are made or read.
pub const STEPS: u64 = 2_000_000;
/// In minijinja's units, of which an include takes about 10 and a macro 6.
pub const RECURSION: usize = 200;
/// The names that one rendering may include, import or extend.
pub const INCLUDES: usize = 100;
pub const LIST_ITEMS: usize = 1_000_000;
/// Of lists and maps.
pub const DATA_DEPTH: usize = 64;
/// Of vars that are rendered from other vars.
pub const VAR_DEPTH: usize = 24;
/// Operators, filters and lookups that follow each other in an expression, and the `elif`s of one `if`.
pub const CHAIN: usize = 100;
/// The same in a whole tag. This is counted before parsing, since the parser's own stack is not guarded.
pub const OPERATORS_IN_TAG: usize = 1000;
