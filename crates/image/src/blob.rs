//! A layer as an image holds it: a gzipped tar file, named by its hash.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use swemill_task::limits::IMAGE_BYTES;

use crate::zstd::Frames;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blob {
    pub digest: String,
    /// The hash of the tar file itself.
    pub diff_id: String,
    pub size: u64,
    #[serde(skip)]
    pub path: PathBuf,
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// A digest's hex digits, which are safe in a path or a URL.
pub(crate) fn digits(digest: &str) -> Result<&str> {
    let is_hash = |it: &&str| it.len() == 64 && it.bytes().all(|byte| byte.is_ascii_hexdigit());
    let digits = digest.strip_prefix("sha256:").filter(is_hash);
    digits.with_context(|| format!("`{digest:.80}` is no SHA-256 digest"))
}

/// Reads a tar file that may be compressed in either way that images allow.
pub fn decompressed(path: &Path) -> Result<Box<dyn Read>> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let reader: Box<dyn Read> = match file.fill_buf()? {
        head if head.starts_with(GZIP) => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        head if head.starts_with(ZSTD) => Box::new(Frames::new(file)),
        _ => Box::new(file),
    };
    Ok(Box::new(reader.take(IMAGE_BYTES)))
}

impl Blob {
    /// Compresses what `write` writes, into a file in `folder`.
    pub fn write(folder: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let draft = folder.join("draft");
        let file = Hashing::new(BufWriter::new(File::create(&draft)?));
        let gzip = flate2::write::GzEncoder::new(file, Compression::new(2));
        let mut tar = BufWriter::with_capacity(1 << 16, Hashing::new(gzip));
        write(&mut tar)?;
        let (gzip, diff_id) = tar.into_inner().map_err(io::IntoInnerError::into_error)?.finish();
        let (mut file, digest) = gzip.finish()?.finish();
        file.flush()?;
        Self { digest, diff_id, size: draft.metadata()?.len(), path: draft }.move_to(folder)
    }

    /// Copies a layer of an image into `folder`, and checks it against the image's configuration.
    pub fn copy(from: &Path, diff_id: &str, folder: &Path) -> Result<Self> {
        let blob = if BufReader::new(File::open(from)?).fill_buf()?.starts_with(GZIP) {
            // Kept as it is, so that a registry which has it need not be sent it.
            let (path, mut tar) = (folder.join("draft"), Hashing::new(io::sink()));
            let mut file = Hashing::new(File::create(&path)?);
            let size = io::copy(&mut File::open(from)?, &mut file)?;
            io::copy(&mut decompressed(&path)?, &mut tar)?;
            Self { digest: file.finish().1, diff_id: tar.finish().1, size, path }.move_to(folder)?
        } else {
            Self::write(folder, |out| Ok(io::copy(&mut decompressed(from)?, out).map(drop)?))?
        };
        ensure!(
            blob.diff_id == diff_id,
            "a layer is damaged, or past the limit on an image's size"
        );
        Ok(blob)
    }

    /// The same blob, as a file that `folder` holds.
    pub fn in_folder(self, folder: &Path) -> Result<Self> {
        Ok(Self { path: folder.join(digits(&self.digest)?), ..self })
    }

    pub fn move_to(self, folder: &Path) -> Result<Self> {
        let moved = self.clone().in_folder(folder)?;
        fs::rename(&self.path, &moved.path)?;
        Ok(moved)
    }

    pub fn open(&self) -> Result<Box<dyn Read>> {
        decompressed(&self.path)
    }
}

struct Hashing<W>(W, Sha256);

impl<W> Hashing<W> {
    fn new(inner: W) -> Self {
        Self(inner, Sha256::new())
    }

    fn finish(self) -> (W, String) {
        (self.0, format!("sha256:{}", hex::encode(self.1.finalize())))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
