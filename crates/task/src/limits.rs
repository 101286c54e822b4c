//! The fixed limits on input. `docs/limits.md` lists them for users.

pub const MIB: u64 = 1 << 20;

/// All the files of a repository together.
pub const REPOSITORY_BYTES: u64 = 2048 * MIB;
pub const REPOSITORY_FILES: usize = 200_000;
pub const PATH_BYTES: usize = 2048;
/// A file that is parsed. Larger ones are neither mutated nor spliced.
pub const SOURCE_BYTES: u64 = 2 * MIB;
/// The depth of a syntax tree that is outlined.
pub const NESTING: usize = 100;
pub const RECIPE_BYTES: u64 = MIB;
pub const PREDICTIONS_BYTES: u64 = 2048 * MIB;
pub const PATCH_BYTES: u64 = 16 * MIB;
/// The files that a patch writes, together.
pub const PATCHED_BYTES: u64 = 256 * MIB;
/// One layer of an image, or one archive, unpacked.
pub const IMAGE_BYTES: u64 = 65536 * MIB;
/// An image's manifest or configuration, and a list of repositories.
pub const DOCUMENT_BYTES: u64 = 64 * MIB;
/// A stored log. The middle of a longer one is cut.
pub const LOG_BYTES: usize = 256 << 10;
/// How often one run of a suite is started again after a crash.
pub const RESTARTS: usize = 1000;
/// The newest commits that are read of a history.
pub const COMMITS: usize = 500_000;
/// One event of a GH Archive file, and one reply of GitHub.
pub const EVENT_BYTES: u64 = 32 * MIB;
/// One reply of a model.
pub const REPLY_BYTES: u64 = 8 * MIB;
/// One file of an agent's trajectory.
pub const TRAJECTORY_BYTES: u64 = 256 * MIB;
/// The body of a request to `serve`.
pub const REQUEST_BYTES: u64 = 48 * MIB;
/// A command of an episode, and what it may print.
pub const COMMAND_BYTES: u64 = 4 * MIB;
/// A file or a folder that is put into an episode, or taken out.
pub const TRANSFER_BYTES: u64 = 128 * MIB;
