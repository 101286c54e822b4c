//! Finds the servers that a project's CI or Compose files start, and the variables that lead to them.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;
use swemill_task::{Recipe, Service, ServiceKind, Tree};

use crate::ci;
use crate::manifest::yaml_file;

/// The words in the names of their images and actions.
const NAMES: [(ServiceKind, &[&str]); 3] = [
    (ServiceKind::Postgresql, &["postgres", "postgis", "pgvector", "timescale"]),
    (ServiceKind::Mysql, &["mysql", "mariadb"]),
    (ServiceKind::Redis, &["redis", "valkey"]),
];

#[derive(Default)]
struct Declared {
    services: BTreeMap<ServiceKind, Service>,
    variables: BTreeMap<String, String>,
}

pub fn are_in_ci(tree: &Tree) -> bool {
    !declared(tree, ci::files(tree)).services.is_empty()
}

/// With the servers of the project's CI, or else of its Compose files.
pub fn with_declared(recipe: &Recipe, tree: &Tree) -> Recipe {
    let is_compose = |path: &&str| {
        path.matches('/').count() <= 1 && path.contains("compose") && path.ends_with("ml")
    };
    let mut found = declared(tree, ci::files(tree));
    if found.services.is_empty() {
        found = declared(tree, tree.paths().filter(is_compose));
    }
    let mut recipe = recipe.clone();
    recipe.services = found.services.into_iter().chain(recipe.services).collect();
    recipe.env = found.variables.into_iter().chain(recipe.env).collect();
    recipe
}

/// If `log` tells of a server that was not there: the recipe with it, and the reason.
pub fn with_refused(recipe: &Recipe, log: &str, tree: &Tree) -> Option<(Recipe, String)> {
    let refusal = Regex::new(r"(?i).*(?:ECONNREFUSED|connection refused|(?:n't|not) connect|error 111 connecting|\.s\.PGSQL).*").ok()?;
    let declared = with_declared(recipe, tree);
    refusal.find_iter(log).take(100).find_map(|line| {
        let words = line.as_str().to_lowercase();
        let is_meant = |(kind, names): &&(ServiceKind, &[&str])| {
            let own = declared.services.get(kind).and_then(|it| it.port);
            let has_port = |port: u16| {
                words.split(|it: char| !it.is_ascii_digit()).any(|it| it == port.to_string())
            };
            own.into_iter().chain([kind.usual_port()]).any(has_port)
                || words.contains(&format!("{} server", names[0]))
        };
        let (kind, names) =
            NAMES.iter().filter(is_meant).find(|it| !recipe.services.contains_key(&it.0))?;
        let mut changed = declared.clone();
        changed.services.entry(*kind).or_default();
        Some((changed, format!("a refused connection to {}", names[0])))
    })
}

/// For each server, the first job that has it decides.
fn declared<'a>(tree: &Tree, files: impl Iterator<Item = &'a str>) -> Declared {
    let mut all = Declared::default();
    for file in files.take(50).map(|path| yaml_file(tree, path)) {
        // GitHub has its jobs under one key, GitLab at the top, and the others are one job.
        let jobs =
            file.get("jobs").unwrap_or(&file).as_object().into_iter().flat_map(|it| it.values());
        for job in jobs.chain([&file]) {
            let steps = || job["steps"].as_array().into_iter().flatten();
            let scopes = [&file, job].into_iter().chain(steps());
            let mut variables = BTreeMap::from_iter(scopes.flat_map(variables_of));
            let mut is_new = false;
            for (host, image, entry) in servers(job).into_iter().chain(steps().filter_map(action)) {
                let image = image.rsplit('/').next().unwrap_or_default().to_lowercase();
                let kind = NAMES.iter().find(|it| it.1.iter().any(|name| image.contains(name)));
                let Some((kind, _)) = kind.filter(|it| !all.services.contains_key(&it.0)) else {
                    continue;
                };
                let own = variables.clone().into_iter().chain(variables_of(entry)).collect();
                all.services.insert(*kind, service(*kind, entry, &own));
                variables.iter_mut().for_each(|(name, it)| *it = on_loopback(name, it, host));
                is_new = true;
            }
            variables.retain(|name, _| is_new && is_about_servers(name));
            all.variables = variables.into_iter().chain(all.variables).collect();
        }
    }
    all
}

/// The host's name, the image, and the settings.
type Server<'a> = (&'a str, &'a str, &'a Value);

fn servers(job: &Value) -> Vec<Server<'_>> {
    fn image(entry: &Value) -> Option<&str> {
        entry.as_str().or(entry["image"].as_str()).or(entry["name"].as_str())
    }
    fn listed(entry: &Value) -> Option<Server<'_>> {
        let name = entry["alias"].as_str().or(image(entry)?.split(':').next())?;
        Some((name, image(entry)?, entry))
    }
    match job.get("services").unwrap_or(&job["docker"]) {
        Value::Object(all) => {
            // An image that a matrix chooses leaves the name to go by.
            let known = |it: &&str| !it.starts_with('$');
            all.iter()
                .filter_map(|(name, it)| {
                    Some((&**name, Some(image(it)?).filter(known).unwrap_or(name), it))
                })
                .collect()
        }
        Value::Array(all) => all.iter().filter_map(listed).collect(),
        _ => Vec::new(),
    }
}

fn action(step: &Value) -> Option<Server<'_>> {
    Some(("localhost", step["uses"].as_str()?, step))
}

/// Those whose values need nothing of a running job.
fn variables_of(scope: &Value) -> Vec<(String, String)> {
    let plain = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    let pairs = |list: &Value| match list {
        Value::Object(all) => {
            all.iter().filter_map(|(name, it)| Some((name.clone(), plain(it)?))).collect()
        }
        Value::Array(all) => {
            let pairs = all.iter().filter_map(|it| it.as_str()?.split_once('='));
            pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
        }
        _ => Vec::new(),
    };
    let is_usable = |(name, value): &(String, String)| {
        Recipe::is_variable_name(name) && !value.contains(['$', '\0'])
    };
    ["env", "environment", "variables"]
        .iter()
        .flat_map(|it| pairs(&scope[it]))
        .filter(is_usable)
        .collect()
}

fn service(kind: ServiceKind, entry: &Value, variables: &BTreeMap<String, String>) -> Service {
    let prefixes: &[&str] = match kind {
        ServiceKind::Postgresql => &["POSTGRES_", "POSTGRESQL_"],
        ServiceKind::Mysql => &["MYSQL_", "MARIADB_"],
        ServiceKind::Redis => &[],
    };
    let setting = |keys: &[&str]| {
        let names =
            prefixes.iter().flat_map(|prefix| keys.iter().map(move |it| format!("{prefix}{it}")));
        let inputs = keys.iter().filter_map(|it| entry["with"][it.to_lowercase()].as_str());
        let mut found = names.filter_map(|it| variables.get(&it).map(String::as_str)).chain(inputs);
        found.find(|it| Service::is_plain(it)).map(str::to_owned)
    };
    let published = |mapping: &Value| {
        let (outer, inner) = mapping.as_str()?.trim_end_matches("/tcp").rsplit_once(':')?;
        let outer = outer.rsplit(':').next()?.parse().ok()?;
        (inner.parse() == Ok(kind.usual_port()) && outer >= 1024 && outer != kind.usual_port())
            .then_some(outer)
    };
    Service {
        port: entry["ports"].as_array().into_iter().flatten().find_map(published),
        user: setting(&["USER", "USERNAME"]),
        password: setting(&["PASSWORD", "ROOT_PASSWORD"]),
        databases: Vec::from_iter(setting(&["DB", "DATABASE"])),
    }
}

/// In a job that runs in a container, a server is known by its name.
fn on_loopback(name: &str, value: &str, host: &str) -> String {
    let alone = if name.contains("HOST") { value } else { "" };
    let rest = value.rsplit_once('@').or(value.split_once("://")).map_or(alone, |it| it.1);
    match rest.strip_prefix(host).filter(|it| it.is_empty() || it.starts_with([':', '/'])) {
        Some(end) => format!("{}localhost{end}", &value[..value.len() - rest.len()]),
        None => value.to_owned(),
    }
}

/// A job's other variables are about its machine and its tools.
fn is_about_servers(name: &str) -> bool {
    let name = name.to_uppercase();
    let words = ["PG", "POSTGRES", "SQL", "MARIA", "REDIS", "DATABASE", "DB", "DSN", "TEST"];
    words.iter().any(|it| name.contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(path: &str, text: &str, log: &str) -> Option<String> {
        let mut tree = Tree::default();
        tree.write(path, text.into());
        let (recipe, _) = with_refused(&Recipe::default(), log, &tree)?;
        Some(serde_json::json!([recipe.services, recipe.env]).to_string())
    }

    #[test]
    fn workflow_gives_its_server_and_the_variables_that_lead_to_it() {
        let workflow = "\u{feff}jobs:\r\n  test:\r\n    services:\r\n      db:\r\n        image: postgres:${{ matrix.v }}\r\n        \
                        env: {POSTGRES_USER: shop, POSTGRES_DB: stock}\r\n        ports: ['5433:5432']\r\n    \
                        env: {DATABASE_URL: 'postgres://shop@db/stock', PGHOST: db, PGUSER: shop, TOKEN: x, DB_KEY: '${{ secrets.A }}'}\r\n";
        assert_eq!(
            found(".github/workflows/ci.yml", workflow, "connect ECONNREFUSED 127.0.0.1:5433")
                .unwrap(),
            r#"[{"postgresql":{"databases":["stock"],"password":null,"port":5433,"user":"shop"}},"#
                .to_owned()
                + r#"{"DATABASE_URL":"postgres://shop@localhost/stock","PGHOST":"localhost","PGUSER":"shop"}]"#
        );
    }

    #[test]
    fn compose_file_serves_only_tests_that_miss_a_server() {
        let compose = "services:\n  store:\n    image: mariadb\n    environment:\n      - MARIADB_ROOT_PASSWORD=pw\n";
        let log = "(2003, \"Can't connect to MySQL server on 'localhost'\")";
        assert!(
            found("compose.yaml", compose, log).unwrap().contains(r#""mysql":{"password":"pw""#)
        );
        assert_eq!(found("compose.yaml", compose, "connect ECONNREFUSED 127.0.0.1:8080"), None);
        assert!(
            found("a", "", "Error 111 connecting to localhost:6379.").unwrap().contains("redis")
        );
    }
}
