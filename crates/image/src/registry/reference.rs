//! The names of images, read as Docker reads them.

use swemill_task::{BadInput, refuse};

pub(super) const DEFAULT_REGISTRY: &str = "docker.io";

#[derive(Debug, PartialEq)]
pub struct Reference {
    pub registry: String,
    pub repository: String,
    /// A tag or a digest.
    pub version: String,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let (name, digest) =
            text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) =
            name.rsplit_once(':').filter(|it| !it.1.contains('/')).unwrap_or((name, "latest"));
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (registry, path) =
            name.split_once('/').filter(|it| is_host(it.0)).unwrap_or((DEFAULT_REGISTRY, name));
        let is_word = |word: &str, marks: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let version = digest.unwrap_or(tag);
        let is_path =
            path.split('/').all(|part| is_word(part, "._-")) && path == path.to_lowercase();
        if !is_path
            || !is_word(registry, ".:-")
            || !is_word(version, "._:-")
            || text.ends_with(".tar")
        {
            refuse!(
                "`{text}` is no file, and no image's name such as `debian:12` or `registry.example/team/name`"
            );
        }
        let library =
            if registry == DEFAULT_REGISTRY && !path.contains('/') { "library/" } else { "" };
        Ok(Self {
            registry: registry.into(),
            repository: format!("{library}{path}"),
            version: version.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_docker_reads_them() {
        for (text, expected) in [
            ("debian", "docker.io library/debian latest"),
            ("team/base:1.2", "docker.io team/base 1.2"),
            ("localhost:5000/a/b", "localhost:5000 a/b latest"),
            ("registry.example/a:1@sha256:ab", "registry.example a sha256:ab"),
        ] {
            let Reference { registry, repository, version } = Reference::parse(text).unwrap();
            assert_eq!(format!("{registry} {repository} {version}"), expected);
        }
        for text in
            ["", "./base", "/base", "base.tar", "Team/base", "a/../b", "-x", "https://a.example/b"]
        {
            assert!(Reference::parse(text).is_err(), "{text}");
        }
    }
}
