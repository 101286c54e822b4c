//! Waits until what was written is on the disk, so that it outlasts a power cut.
//!
//! The order is always the same: a file's content, then its name, and then the record that names it.

use std::fs::File;
use std::io;
use std::path::Path;

/// Makes the names in a folder last.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Makes everything last on the file system that holds `folder`. For many files, this is the quicker way.
pub fn sync_file_system(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
}
