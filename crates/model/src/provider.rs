//! From a model's name to its server and its key.

use swemill_task::{BadInput, refuse};
use ureq::http::Uri;
use ureq::http::request::Builder;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protocol {
    /// OpenAI's chat completions, as most servers take them.
    Compatible,
    /// OpenAI's own server has another name for the limit on tokens.
    OpenAi,
    Anthropic,
}

/// A name, which is also the start of its variables, its URL, and how its models' names start.
type Provider = (&'static str, &'static str, &'static [&'static str]);

const PROVIDERS: &[Provider] = &[
    ("openai", "https://api.openai.com/v1", &["gpt-", "o1", "o3", "o4"]),
    ("anthropic", "https://api.anthropic.com", &["claude-"]),
    ("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", &["gemini-"]),
    ("deepseek", "https://api.deepseek.com/v1", &["deepseek-"]),
    ("mistral", "https://api.mistral.ai/v1", &["mistral-", "codestral-", "devstral-"]),
    ("xai", "https://api.x.ai/v1", &["grok-"]),
    ("groq", "https://api.groq.com/openai/v1", &[]),
    ("together", "https://api.together.xyz/v1", &[]),
    ("openrouter", "https://openrouter.ai/api/v1", &[]),
];

/// It has no `Debug`, so that its key is printed nowhere.
#[derive(Clone)]
pub struct Model {
    /// As its server knows it.
    pub name: String,
    /// A batch needs none, so a fault is told only when a request is to be sent.
    server: Result<Server, String>,
}

#[derive(Clone)]
pub(crate) struct Server {
    /// What requests are posted to.
    pub url: Uri,
    pub protocol: Protocol,
    pub key: Option<String>,
    pub variable: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

impl Model {
    /// `NAME`, `NAME@PROVIDER` or `NAME@URL`. `url` serves the first of these.
    pub fn parse(text: &str, url: Option<&str>) -> Result<Self, BadInput> {
        let text = text.trim();
        let named = |name: &str| PROVIDERS.iter().find(|it| it.0.eq_ignore_ascii_case(name));
        let own_url = text.find("@http").filter(|at| text[*at..].contains("://"));
        let suffixed = text.rsplit_once('@').and_then(|(name, it)| Some((name, named(it)?)));
        let prefixed = || text.split_once('/').and_then(|(it, name)| Some((name, named(it)?)));
        let by_name = || {
            Some((text, PROVIDERS.iter().find(|it| it.2.iter().any(|it| text.starts_with(it)))?))
        };
        let (name, server) = match (own_url, suffixed, url) {
            (Some(at), ..) => (&text[..at], Ok(Server::at(&text[at + 1..], "openai")?)),
            (None, None, Some(url)) => (text, Ok(Server::at(url, "openai")?)),
            _ => match suffixed.or_else(prefixed).or_else(by_name) {
                Some((name, provider)) => (name, Server::of(provider)?),
                None => {
                    let names = Vec::from_iter(PROVIDERS.iter().map(|it| it.0)).join(", ");
                    (
                        text,
                        Err(format!(
                            "it is not known who serves it. Pass --model-url URL, or write {text}@PROVIDER with one of: {names}"
                        )),
                    )
                }
            },
        };
        if name.is_empty() {
            refuse!("a model's name is empty");
        }
        Ok(Self { name: name.to_owned(), server })
    }

    pub(crate) fn relayed(name: &str) -> Self {
        Self { name: name.to_owned(), server: Err("only the command can reach it".to_owned()) }
    }

    pub(crate) fn server(&self) -> Result<&Server, BadInput> {
        self.server
            .as_ref()
            .map_err(|why| BadInput(format!("cannot use the model {}: {why}", self.name)))
    }
}

impl Server {
    fn of((name, url, _): &Provider) -> Result<Result<Self, String>, BadInput> {
        let moved = variable(&format!("{}_BASE_URL", name.to_uppercase()));
        let server = Self::at(moved.as_deref().unwrap_or(url), name)?;
        Ok(if server.key.is_some() || moved.is_some() {
            Ok(server)
        } else {
            Err(format!("{} is not set", server.variable))
        })
    }

    fn at(base: &str, provider: &str) -> Result<Self, BadInput> {
        let (base, query) = base
            .trim()
            .split_once('?')
            .map_or((base.trim(), String::new()), |(a, b)| (a, format!("?{b}")));
        let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
        let is_bare = base.split('/').count() == 3;
        let path = match provider {
            "anthropic" if base.ends_with("/v1") => "/messages",
            "anthropic" => "/v1/messages",
            _ if is_bare => "/v1/chat/completions",
            _ => "/chat/completions",
        };
        let url: Uri = format!("{base}{path}{query}").parse().unwrap_or_default();
        let variable_name = format!("{}_API_KEY", provider.to_uppercase());
        if !matches!(url.scheme_str(), Some("http" | "https"))
            || url.authority().is_none_or(|it| it.as_str().contains('@'))
        {
            refuse!(
                "a model's URL must be like http://localhost:8000/v1, with no password. A key goes in {variable_name}."
            );
        }
        let key = variable(&variable_name);
        if key.as_ref().is_some_and(|it| !it.chars().all(|c| c.is_ascii_graphic())) {
            refuse!("{variable_name} has characters that no key has");
        }
        let protocol = match (provider, url.host()) {
            ("anthropic", _) => Protocol::Anthropic,
            (_, Some("api.openai.com")) => Protocol::OpenAi,
            _ => Protocol::Compatible,
        };
        Ok(Self { url, protocol, key, variable: variable_name })
    }

    /// A request with the key, for a body of JSON.
    pub fn signed(&self, request: Builder) -> Builder {
        let request = request.header("content-type", "application/json");
        match (&self.key, self.protocol) {
            (key, Protocol::Anthropic) => request
                .header("anthropic-version", "2023-06-01")
                .header("x-api-key", key.as_deref().unwrap_or_default()),
            (Some(key), _) => request.header("authorization", format!("Bearer {key}")),
            (None, _) => request,
        }
    }

    /// The address of another of its routes, such as `responses`.
    pub fn url_of(&self, route: &str) -> String {
        let whole = self.url.to_string();
        let (url, query) = whole.split_at(whole.find('?').unwrap_or(whole.len()));
        let base = url.strip_suffix("chat/completions").or(url.strip_suffix("messages"));
        format!("{}{route}{query}", base.unwrap_or(url))
    }

    /// A server can repeat the key in an error. A short one, such as `EMPTY`, is a word and no secret.
    pub fn scrubbed(&self, text: &str) -> String {
        match self.key.as_ref().filter(|it| it.len() >= 8) {
            Some(key) => text.replace(key, "[key]"),
            None => text.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn url_serves_any_name_whole_and_a_name_can_have_its_own() {
        for (text, url, name, posted) in [
            (
                "openai/gpt-x",
                Some("http://h:1/v1/"),
                "openai/gpt-x",
                "http://h:1/v1/chat/completions",
            ),
            ("a@2024", Some("http://h:1"), "a@2024", "http://h:1/v1/chat/completions"),
            (
                "a@https://b/c/chat/completions?v=1",
                Some("http://h"),
                "a",
                "https://b/c/chat/completions?v=1",
            ),
        ] {
            let model = Model::parse(text, url).unwrap();
            assert_eq!((&*model.name, &*model.server().unwrap().url.to_string()), (name, posted));
        }
        assert_eq!(Model::parse("a/b@groq", Some("http://h")).unwrap().name, "a/b");
        assert!(Model::parse("unheard-of", None).unwrap().server().is_err());
        assert!(
            Model::parse("a", Some("http://me:secret@h")).is_err_and(|it| !it.0.contains("secret"))
        );
    }
}
