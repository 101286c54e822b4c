//! Images as files: an OCI layout in a folder, or a docker-archive.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swemill_task::limits::DOCUMENT_BYTES;

use crate::blob::{decompressed, digits, sha256};
use crate::image::{Image, MANIFEST, Manifest, Sink};
use crate::pack::Packer;
use crate::unpack::{Deletions, unpack};

/// A folder or a tar file that is being written.
pub trait Files {
    fn put(&mut self, name: &str, size: u64, content: &mut dyn Read) -> Result<()>;

    fn put_bytes(&mut self, name: &str, mut content: &[u8]) -> Result<()> {
        self.put(name, content.len() as u64, &mut content)
    }

    fn put_file(&mut self, name: &str, path: &Path) -> Result<()> {
        self.put(name, path.metadata()?.len(), &mut File::open(path)?)
    }
}

pub struct Folder(pub PathBuf);

impl Files for Folder {
    fn put(&mut self, name: &str, _: u64, content: &mut dyn Read) -> Result<()> {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        io::copy(content, &mut File::create(path)?)?;
        Ok(())
    }
}

impl<W: Write> Files for Packer<W> {
    fn put(&mut self, name: &str, size: u64, content: &mut dyn Read) -> Result<()> {
        Ok(self.stream(name, false, size, content)?)
    }
}

fn blob_name(digest: &str) -> Result<String> {
    Ok(format!("blobs/sha256/{}", digits(digest)?))
}

/// Writes an image's configuration, and those of its layers that are not `written` yet.
fn put_image(files: &mut dyn Files, image: &Image, written: &mut HashSet<String>) -> Result<()> {
    for layer in image.layers.iter().filter(|layer| written.insert(layer.digest.clone())) {
        files.put_file(&blob_name(&layer.digest)?, &layer.path)?;
    }
    let config = image.config();
    files.put_bytes(&blob_name(&sha256(&config))?, &config)
}

pub struct Layout {
    folder: Folder,
    written: HashSet<String>,
    manifests: Vec<Value>,
}

impl Layout {
    pub fn new(root: &Path) -> Self {
        Self { folder: Folder(root.to_owned()), written: HashSet::new(), manifests: Vec::new() }
    }
}

impl Sink for Layout {
    fn add(&mut self, name: &str, image: &Image) -> Result<()> {
        put_image(&mut self.folder, image, &mut self.written)?;
        let (manifest, digest) = (image.manifest(), image.digest());
        self.manifests.push(json!({
            "mediaType": MANIFEST,
            "digest": digest,
            "size": manifest.len(),
            "annotations": { "org.opencontainers.image.ref.name": name },
        }));
        self.folder.put_bytes(&blob_name(&digest)?, &manifest)
    }

    fn finish(&mut self) -> Result<()> {
        let index = json!({ "schemaVersion": 2, "manifests": self.manifests });
        self.folder.put_bytes("index.json", index.to_string().as_bytes())?;
        self.folder.put_bytes("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#)
    }
}

/// One image in a docker-archive's `manifest.json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

pub struct Archive<W: Write> {
    pub files: Packer<W>,
    written: HashSet<String>,
    images: Vec<Listed>,
}

impl<W: Write> Archive<W> {
    pub fn new(out: W) -> Self {
        Self { files: Packer::new(out), written: HashSet::new(), images: Vec::new() }
    }
}

impl<W: Write> Sink for Archive<W> {
    fn add(&mut self, name: &str, image: &Image) -> Result<()> {
        put_image(&mut self.files, image, &mut self.written)?;
        self.images.push(Listed {
            config: blob_name(&sha256(&image.config()))?,
            repo_tags: Some(vec![name.to_owned()]),
            layers: image.layers.iter().map(|it| blob_name(&it.digest)).collect::<Result<_>>()?,
        });
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.files.put_bytes("manifest.json", &serde_json::to_vec(&self.images)?)?;
        Ok(self.files.finish()?)
    }
}

/// The files of an archive, in `scratch`; or the folder itself.
pub fn extract(path: &Path, scratch: &Path) -> Result<PathBuf> {
    if path.is_dir() {
        return Ok(path.canonicalize()?);
    }
    unpack(decompressed(path)?, scratch, Deletions::Apply).context("it is no tar archive")?;
    Ok(scratch.canonicalize()?)
}

pub(crate) fn read_document(source: impl Read) -> Result<Vec<u8>> {
    let mut document = Vec::new();
    source.take(DOCUMENT_BYTES).read_to_end(&mut document)?;
    Ok(document)
}

/// The configuration and the layers' files of the one image under `root`.
pub(crate) fn read(root: &Path) -> Result<(Vec<u8>, Vec<PathBuf>)> {
    let file = |name: &str| -> Result<PathBuf> {
        let path =
            root.join(name).canonicalize().with_context(|| format!("it lacks {name:.100}"))?;
        ensure!(path.starts_with(root) && path.is_file(), "{name:.100} is no file inside it");
        Ok(path)
    };
    let document = |name: &str| read_document(File::open(file(name)?)?);
    if let Ok(listing) = document("manifest.json") {
        let images: Vec<Listed> =
            serde_json::from_slice(&listing).context("its manifest is not valid")?;
        let [image] = &images[..] else {
            bail!("it holds {} images. Save one by itself.", images.len())
        };
        return Ok((
            document(&image.config)?,
            image.layers.iter().map(|it| file(it)).collect::<Result<_>>()?,
        ));
    }
    let index = document("index.json").ok().context(
        "it is neither an OCI layout nor what `docker save` writes. `docker import` makes an image of a root file system.",
    )?;
    let manifest = Manifest::resolve(index, |digest| document(&blob_name(digest)?))?;
    let config =
        document(&blob_name(&manifest.config.context("it has no configuration")?.digest)?)?;
    Ok((
        config,
        manifest.layers.iter().map(|it| file(&blob_name(&it.digest)?)).collect::<Result<_>>()?,
    ))
}
