//! The store: an S3-compatible bucket, or a folder that the pods share. An object is whole or absent.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusty_s3::actions::{CreateMultipartUpload, ListObjectsV2};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde::{Deserialize, Serialize};
use swemill_http::{Again, Retries};
use swemill_task::{BadInput, refuse};
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::aws_keys::{Keys, variable};

/// Amazon takes at most 5 GB in one request, and 10,000 parts.
const PART_BYTES: u64 = 64 << 20;
const SIGNED_FOR: Duration = Duration::from_secs(3600);

#[derive(Clone, Serialize, Deserialize)]
pub enum Place {
    Bucket { name: String, prefix: String, endpoint: Option<String>, region: Option<String> },
    Folder(PathBuf),
}

fn endpoint() -> Option<String> {
    variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])
}

fn region() -> Option<String> {
    variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])
}

impl std::str::FromStr for Place {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        match text.split_once("://") {
            None => Ok(Self::Folder(text.into())),
            Some((scheme, path))
                if scheme.eq_ignore_ascii_case("s3")
                    && !path.starts_with('/')
                    && !path.is_empty() =>
            {
                let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
                let prefix = prefix
                    .split('/')
                    .filter(|it| !it.is_empty())
                    .map(|it| format!("{it}/"))
                    .collect();
                Ok(Self::Bucket {
                    name: name.to_owned(),
                    prefix,
                    endpoint: endpoint(),
                    region: region(),
                })
            }
            _ => refuse!(
                "give s3://BUCKET/PREFIX, or a folder. AWS_ENDPOINT_URL names another server than Amazon's"
            ),
        }
    }
}

pub enum ObjectStore {
    Bucket(Box<S3>),
    Folder(PathBuf),
    /// That of a dry run. It takes everything, and has nothing.
    Nowhere,
}

pub struct S3 {
    bucket: Bucket,
    prefix: String,
    keys: Keys,
    agent: Agent,
}

impl S3 {
    /// `None` for an object that is not there. No message holds the signed address.
    fn send<T>(
        &self,
        what: &str,
        mut request: impl FnMut(Option<&Credentials>) -> Result<Response<Body>, ureq::Error>,
        mut read: impl FnMut(Response<Body>) -> io::Result<T>,
    ) -> Result<Option<T>> {
        let failure = |fault: String| {
            anyhow::anyhow!("cannot {what} in the store {}: {fault}", self.bucket.base_url())
        };
        let attempt = || {
            let fault = match request(self.keys.current()?.as_ref())
                .map(|it| (it.status().as_u16(), it))
            {
                Ok((200..300, body)) => match read(body) {
                    Ok(found) => return Ok(Ok(Some(found))),
                    Err(error) => error.to_string(),
                },
                Ok((404, _)) if what != "write" => return Ok(Ok(None)),
                Ok((status @ (408 | 429 | 500..), _)) => format!("it answers {status}"),
                Ok((status, mut body)) => {
                    let text = body.body_mut().read_to_string().unwrap_or_default();
                    let code = text.split_once("<Code>").and_then(|it| it.1.split_once('<'));
                    let code = code.unwrap_or_default().0;
                    if !["RequestTimeout", "OperationAborted"].contains(&code) {
                        return Err(failure(format!(
                            "it answers {status} {code:.60}. Check the bucket, the region, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, the profile or the role"
                        )));
                    }
                    format!("it answers {status} {code}")
                }
                Err(ureq::Error::BadUri(_)) => "its address is not valid".to_owned(),
                Err(error) => error.to_string(),
            };
            Ok(Err(Again::new(fault)))
        };
        Retries::OBJECT_STORE.run(attempt, |_, _| {})?.map_err(|last| failure(last.cause))
    }

    fn path(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn put(
        &self,
        key: &str,
        send: impl Fn(
            ureq::RequestBuilder<ureq::typestate::WithBody>,
        ) -> Result<Response<Body>, ureq::Error>,
    ) -> Result<()> {
        let path = self.path(key);
        let url = |keys: Option<&_>| self.bucket.put_object(keys, &path).sign(SIGNED_FOR);
        self.send("write", |keys| send(self.agent.put(url(keys).as_str())), |_| Ok(())).map(drop)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), None::<String>);
        loop {
            let request = |keys: Option<&Credentials>| {
                let mut list = self.bucket.list_objects_v2(keys);
                list.with_prefix(self.path(folder));
                token.iter().for_each(|it| list.with_continuation_token(it.as_str()));
                self.agent.get(list.sign(SIGNED_FOR).as_str()).call()
            };
            let read = |it: Response<Body>| {
                let text = it.into_body().read_to_string().map_err(io::Error::other)?;
                ListObjectsV2::parse_response(&text).map_err(io::Error::other)
            };
            let Some(page) = self.send("list", request, read)? else { return Ok(names) };
            // A server may encode the slashes, and the names are plain.
            let name = |key: &str| Some(key.replace("%2F", "/").rsplit('/').next()?.to_owned());
            names.extend(
                page.contents.iter().filter_map(|it| name(&it.key)).filter(|it| !it.is_empty()),
            );
            token = page.next_continuation_token.filter(|it| !it.is_empty());
            if token.is_none() {
                return Ok(names);
            }
        }
    }

    fn put_in_parts(&self, key: &str, file: &Path) -> Result<()> {
        let Self { bucket, agent, .. } = self;
        let (path, unanswered) = (self.path(key), "the store does not take uploads in parts");
        let text = |it: Response<Body>| it.into_body().read_to_string().map_err(io::Error::other);
        let url = |keys: Option<&_>| bucket.create_multipart_upload(keys, &path).sign(SIGNED_FOR);
        let started =
            self.send("write", |keys| agent.post(url(keys).as_str()).send_empty(), text)?;
        let started = CreateMultipartUpload::parse_response(&started.unwrap_or_default());
        let started = started.ok().context(unanswered)?;
        let (id, mut file, mut tags) = (started.upload_id(), File::open(file)?, Vec::new());
        let mut upload = || {
            for number in 1..=file.metadata()?.len().div_ceil(PART_BYTES).try_into()? {
                let mut part = Vec::new();
                file.by_ref().take(PART_BYTES).read_to_end(&mut part)?;
                let url =
                    |keys: Option<&_>| bucket.upload_part(keys, &path, number, id).sign(SIGNED_FOR);
                let tag = |it: Response<Body>| {
                    Ok(it.headers().get("etag").and_then(|it| it.to_str().ok()).map(str::to_owned))
                };
                let tag =
                    self.send("write", |keys| agent.put(url(keys).as_str()).send(&part[..]), tag)?;
                tags.push(tag.flatten().context(unanswered)?);
            }
            let keys = self.keys.current()?;
            let end = bucket.complete_multipart_upload(
                keys.as_ref(),
                &path,
                id,
                tags.iter().map(|it| &**it),
            );
            let (url, list) = (end.sign(SIGNED_FOR), end.body());
            // This request can fail after its status has said that all is well.
            let check = |it: Response<Body>| match text(it)?.contains("<Error>") {
                true => Err(io::Error::other("it cannot join the parts")),
                false => Ok(()),
            };
            self.send("write", |_| agent.post(url.as_str()).send(&list), check).map(drop)
        };
        upload().inspect_err(|_| {
            let keys = self.keys.current().ok().flatten();
            let url = bucket.abort_multipart_upload(keys.as_ref(), &path, id).sign(SIGNED_FOR);
            let _ = agent.delete(url.as_str()).call();
        })
    }
}

/// Two pods can write one object at once.
fn put_in_folder(path: &Path, content: &mut dyn Read) -> Result<()> {
    let draft = path.with_extension(format!("{:x}.part", getrandom::u64()?));
    let mut put = || {
        // The pods' user is not the user of the command, and each removes what the other wrote.
        let missing = Vec::from_iter(path.ancestors().skip(1).take_while(|it| !it.exists()));
        for folder in missing.iter().rev() {
            fs::create_dir_all(folder)?;
            let _ =
                fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o777));
        }
        let mut file = File::create(&draft)?;
        io::copy(content, &mut file)?;
        file.sync_all().and_then(|()| fs::rename(&draft, path))
    };
    put()
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

impl ObjectStore {
    /// This process's own variables count before those of the command that named the place.
    pub fn open(place: &Place) -> Result<Self> {
        let (name, prefix, own, named_region) = match place {
            Place::Folder(folder) if folder.is_dir() => return Ok(Self::Folder(folder.clone())),
            Place::Folder(folder) => refuse!("the store {} is no folder", folder.display()),
            Place::Bucket { name, prefix, endpoint, region } => (name, prefix, endpoint, region),
        };
        let (server, region) = (
            endpoint().or(own.clone()),
            region().or(named_region.clone()).unwrap_or("us-east-1".to_owned()),
        );
        let style = if server.is_some() || name.contains('.') {
            UrlStyle::Path
        } else {
            UrlStyle::VirtualHost
        };
        let server = server.unwrap_or(format!("https://s3.{region}.amazonaws.com"));
        let bucket =
            server.parse().ok().and_then(|url| Bucket::new(url, style, name.clone(), region).ok());
        let Some(bucket) = bucket else {
            refuse!(
                "AWS_ENDPOINT_URL must be like https://host:port, and the bucket's name fit into it"
            )
        };
        let is_local = bucket.base_url().host_str().is_some_and(swemill_http::is_local);
        let config = swemill_http::client(is_local)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_global(Some(SIGNED_FOR));
        Ok(Self::Bucket(
            S3 {
                bucket,
                prefix: prefix.clone(),
                keys: Keys::find()?,
                agent: config.build().new_agent(),
            }
            .into(),
        ))
    }

    pub fn has(&self, key: &str) -> Result<bool> {
        match self {
            Self::Bucket(s3) => {
                let request = |keys: Option<&Credentials>| {
                    s3.agent
                        .head(s3.bucket.head_object(keys, &s3.path(key)).sign(SIGNED_FOR).as_str())
                        .call()
                };
                Ok(s3.send("look", request, |_| Ok(()))?.is_some())
            }
            Self::Folder(root) => Ok(root.join(key).try_exists()?),
            Self::Nowhere => Ok(false),
        }
    }

    /// `read` starts anew if the connection fails. `None` if there is no such object.
    fn find<T>(
        &self,
        key: &str,
        mut read: impl FnMut(&mut dyn Read) -> io::Result<T>,
    ) -> Result<Option<T>> {
        match self {
            Self::Bucket(s3) => {
                let request = |keys: Option<&Credentials>| {
                    s3.agent
                        .get(s3.bucket.get_object(keys, &s3.path(key)).sign(SIGNED_FOR).as_str())
                        .call()
                };
                s3.send("read", request, |body| read(&mut body.into_body().into_reader()))
            }
            Self::Folder(root) if self.has(key)? => {
                Ok(Some(read(&mut File::open(root.join(key))?)?))
            }
            _ => Ok(None),
        }
    }

    pub fn get(&self, key: &str, path: &Path) -> Result<()> {
        self.find(key, |it| io::copy(it, &mut File::create(path)?))?
            .map(drop)
            .with_context(|| format!("the store has lost {key}"))
    }

    pub fn get_bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.find(key, |source| {
            let mut bytes = Vec::new();
            source.read_to_end(&mut bytes).map(|_| bytes)
        })
    }

    pub fn put(&self, key: &str, path: &Path) -> Result<()> {
        match self {
            Self::Bucket(s3) if path.metadata()?.len() > PART_BYTES => s3.put_in_parts(key, path),
            Self::Bucket(s3) => s3.put(key, |it| it.send(File::open(path)?)),
            Self::Folder(root) => put_in_folder(&root.join(key), &mut File::open(path)?),
            Self::Nowhere => Ok(()),
        }
    }

    pub fn put_bytes(&self, key: &str, mut bytes: &[u8]) -> Result<()> {
        match self {
            Self::Bucket(s3) => s3.put(key, |it| it.send(bytes)),
            Self::Folder(root) => put_in_folder(&root.join(key), &mut bytes),
            Self::Nowhere => Ok(()),
        }
    }

    /// The names of the objects in a folder, whose key ends in `/`.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        match self {
            Self::Bucket(s3) => s3.list(folder),
            Self::Folder(root) => {
                let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
                let names = entries.map(|it| it.file_name().to_string_lossy().into_owned());
                Ok(names.filter(|it| !it.ends_with(".part")).collect())
            }
            Self::Nowhere => Ok(Vec::new()),
        }
    }

    /// A key that ends in `/` is a folder, which a bucket does not have.
    pub fn delete(&self, key: &str) -> Result<()> {
        match self {
            Self::Bucket(s3) if !key.ends_with('/') => {
                let request = |keys: Option<&Credentials>| {
                    s3.agent
                        .delete(
                            s3.bucket.delete_object(keys, &s3.path(key)).sign(SIGNED_FOR).as_str(),
                        )
                        .call()
                };
                s3.send("delete", request, |_| Ok(())).map(drop)
            }
            Self::Folder(root) => Ok(swemill_store::remove_tree(&root.join(key))?),
            _ => Ok(()),
        }
    }
}
