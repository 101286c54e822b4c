//! Layers, and OCI images: read from wherever they are, and written with no build.

mod archive;
mod base;
mod blob;
mod engine;
mod image;
mod layer;
mod pack;
mod program;
mod registry;
mod unpack;
mod zstd;

pub use archive::{Archive, Files, Folder, Layout, extract};
pub use base::{Base, DEFAULT_BASE};
pub use blob::{Blob, decompressed, sha256};
pub use engine::{Loader, copy_out, has_image};
pub use image::{Image, Sink};
pub use layer::{Item, inventory, layer_id, prune, seal};
pub use pack::{Packer, kept_blob, layer_blob};
pub use program::{PROGRAM_FOLDER, Program};
pub use registry::{Pusher, Reference};
pub use unpack::{Deletions, unpack};
