//! Finds the keys for S3 where Amazon's own tools do, and renews those that expire.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use awscreds::Credentials;
use swemill_task::locked;

/// Keys are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(300);

pub(crate) fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|it| std::env::var(it).ok().filter(|it| !it.is_empty()))
}

/// With no keys anywhere, requests go unsigned.
pub(crate) struct Keys(Mutex<Option<Credentials>>);

impl Keys {
    pub fn find() -> Result<Self> {
        Ok(Self(find()?.into()))
    }

    pub fn current(&self) -> Result<Option<rusty_s3::Credentials>> {
        let mut keys = locked(&self.0);
        let end = keys.as_ref().and_then(|it| it.expiration).map(|it| SystemTime::from(it.0));
        if end.is_some_and(|it| it < SystemTime::now() + MARGIN) {
            // A provider can be away for a moment, and the old keys last a little longer.
            match find() {
                Ok(Some(new)) => *keys = Some(new),
                _ if end > Some(SystemTime::now()) => {}
                failed => _ = failed?.context("the keys for the store have expired")?,
            }
        }
        Ok(keys.clone().and_then(|it| {
            let (key, secret) = it.access_key.zip(it.secret_key)?;
            Some(match it.session_token.or(it.security_token).filter(|it| !it.is_empty()) {
                Some(token) => rusty_s3::Credentials::new_with_token(key, secret, token),
                None => rusty_s3::Credentials::new(key, secret),
            })
        }))
    }
}

/// A source that the user has named has to work, since the next one would be another account's. The
/// library's errors can hold a token, and so are not passed on.
fn find() -> Result<Option<Credentials>> {
    let has = |name| variable(&[name]).is_some();
    let (found, advice) = if has("AWS_ACCESS_KEY_ID") {
        (Credentials::from_env(), "AWS_SECRET_ACCESS_KEY is not set".to_owned())
    } else if let Some(profile) = variable(&["AWS_PROFILE"]) {
        let advice = format!(
            "the file of credentials has none for the profile `{profile}`. For a profile that signs in \
             or takes a role, run `eval \"$(aws configure export-credentials --format env)\"` first"
        );
        (Credentials::from_profile(Some(&profile)), advice)
    } else if has("AWS_WEB_IDENTITY_TOKEN_FILE") {
        (
            Credentials::from_sts_env("swemill"),
            "STS gives none for AWS_ROLE_ARN and its token".to_owned(),
        )
    } else if let Ok(default) = Credentials::from_profile(None) {
        return Ok(Some(default));
    } else if has("AWS_CONTAINER_CREDENTIALS_FULL_URI")
        || has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
    {
        (
            Credentials::from_container_credentials_provider(),
            "the container's provider gives none".to_owned(),
        )
    } else if variable(&["AWS_EC2_METADATA_DISABLED"])
        .is_some_and(|it| it.eq_ignore_ascii_case("true"))
    {
        return Ok(None);
    } else {
        // It asks only on a machine that says it is an EC2 instance.
        return Ok(Credentials::from_instance_metadata_v2(false).ok());
    };
    found.map(Some).map_err(|_| anyhow!("there are no keys for the store: {advice}"))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::process::Command;

    use super::*;

    /// What two requests would be signed with, in a process that has only these variables.
    fn keys_with(variables: &[(&str, &str)]) -> String {
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args(["--nocapture", "keys_come_from"]).env_clear().envs(variables.iter().copied());
        test.envs([("INNER", "1"), ("HOME", "/nowhere"), ("AWS_EC2_METADATA_DISABLED", "true")]);
        let output = String::from_utf8(test.output().unwrap().stdout).unwrap();
        output.split('|').nth(1).unwrap().to_owned()
    }

    #[test]
    fn keys_come_from_the_first_source_that_is_named_and_are_renewed() {
        if variable(&["INNER"]).is_some() {
            let key = |keys: &Keys| {
                keys.current().unwrap().map_or("none".to_owned(), |it| it.key().to_owned())
            };
            return println!(
                "|{}|",
                Keys::find().map_or_else(|it| it.to_string(), |it| [key(&it), key(&it)].join(" "))
            );
        }
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let section = |name| {
            format!("[{name}]\r\naws_access_key_id = {name}\r\naws_secret_access_key = s\r\n")
        };
        write!(file, "{}{}", section("default"), section("lab")).unwrap();
        let file = ("AWS_SHARED_CREDENTIALS_FILE", file.path().to_str().unwrap());
        assert_eq!(keys_with(&[]), "none none");
        assert_eq!(keys_with(&[file]), "default default");
        assert_eq!(keys_with(&[file, ("AWS_PROFILE", "lab")]), "lab lab");
        assert!(keys_with(&[file, ("AWS_PROFILE", "other")]).contains("the profile `other`"));
        assert_eq!(
            keys_with(&[file, ("AWS_ACCESS_KEY_ID", "own"), ("AWS_SECRET_ACCESS_KEY", "s")]),
            "own own"
        );

        // The reply has the shape that "Container credential provider" in the AWS SDKs' reference gives.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}/keys", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (stream, (key, year)) in listener.incoming().zip([("old", 2001), ("new", 2101)]) {
                let mut stream = stream.unwrap();
                BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
                let body = format!(
                    r#"{{"AccessKeyId":"{key}","SecretAccessKey":"s","Token":"t","Expiration":"{year}-01-01T00:00:00Z"}}"#
                );
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                    .unwrap();
            }
        });
        assert_eq!(keys_with(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &address)]), "new new");
    }
}
