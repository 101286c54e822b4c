//! Looks into the archives that package managers keep.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;
use swemill_task::limits::SOURCE_BYTES;

const PACKED_WITH_TAR: [&str; 2] = [".crate", ".tar.gz"];
const PACKED_WITH_ZIP: [&str; 3] = [".whl", ".egg", ".zip"];
/// An archive that unpacks to more bytes than this is not read to its end.
const LARGEST: u64 = 1 << 30;

pub(crate) fn is_archive(name: &str) -> bool {
    PACKED_WITH_TAR.iter().chain(&PACKED_WITH_ZIP).any(|it| name.ends_with(it))
}

/// Whether some file in an archive is `wanted`. Any zip file is taken to have one, and so is an archive that
/// cannot be read.
pub(crate) fn may_hold(path: &Path, wanted: &dyn Fn(&[u8]) -> bool) -> bool {
    let search = || -> io::Result<bool> {
        let mut archive = tar::Archive::new(GzDecoder::new(File::open(path)?).take(LARGEST));
        for entry in archive.entries()? {
            let mut content = Vec::new();
            entry?.take(SOURCE_BYTES).read_to_end(&mut content)?;
            if wanted(&content) {
                return Ok(true);
            }
        }
        Ok(archive.into_inner().limit() == 0)
    };
    let is_tar = PACKED_WITH_TAR.iter().any(|it| path.to_string_lossy().ends_with(it));
    !is_tar || !path.symlink_metadata().is_ok_and(|it| it.is_file()) || search().unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use flate2::write::GzEncoder;
    use swemill_task::{InMemory, Tree};

    use super::*;
    use crate::Project;

    #[test]
    fn crate_that_is_only_named_like_a_folder_of_the_project_is_no_copy() {
        let code = "let width = picture.width() + 1;\nlet height = picture.height() + 1;\n";
        let layer = tempfile::tempdir().unwrap();
        for (name, text) in [("image-0.25.1.crate", "fn other() {}"), ("shop-1.0.0.crate", code)] {
            let file = File::create(layer.path().join(name)).unwrap();
            let mut archive = tar::Builder::new(GzEncoder::new(file, Default::default()));
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, "a/src/lib.rs", text.as_bytes()).unwrap();
            archive.into_inner().unwrap().finish().unwrap();
        }
        std::fs::write(layer.path().join("shop-2.0.0.crate"), "cut off").unwrap();
        let mut tree = Tree::default();
        tree.write("src/image/mod.rs", code.into());
        let project = Project::new("shop", tree.paths(), &tree, &InMemory).unwrap();
        let copies = project.copies(layer.path(), &[], false);
        let names = Vec::from_iter(copies.iter().map(|it| it.0.file_name().unwrap()));
        assert_eq!(names, ["shop-1.0.0.crate", "shop-2.0.0.crate"]);
    }
}
