//! Requests and answers as the files of OpenAI's batch API.

use anyhow::Result;
use serde_json::Value;
use swemill_task::limits::MIB;
use swemill_task::{BadInput, Ending, ModelStage, Reply, Usage, locked, refuse};

use crate::{Models, wire};

/// What the API takes in one file.
const MOST_REQUESTS: usize = 50_000;
const MOST_BYTES: usize = 190 * MIB as usize;

impl Models<'_> {
    /// The content of as many files as the waiting requests need, each for one model.
    pub fn batches(&self) -> Vec<String> {
        let mut files: Vec<String> = Vec::new();
        for requests in locked(&self.state).pending.values() {
            let mut count = MOST_REQUESTS;
            for line in requests.values() {
                match files
                    .last_mut()
                    .filter(|it| count < MOST_REQUESTS && it.len() + line.len() <= MOST_BYTES)
                {
                    Some(file) => *file += line,
                    None => {
                        files.push(line.clone());
                        count = 0;
                    }
                }
                count += 1;
            }
        }
        files
    }

    /// About what the waiting requests would use if each answer were as long as it may be.
    pub fn pending_usage(&self) -> Usage {
        const BYTES_OF_A_TOKEN: u64 = 4;
        let mut total = Usage::default();
        for (model, lines) in &locked(&self.state).pending {
            let requests = lines.len() as u64;
            let input_tokens =
                lines.values().map(|it| it.len() as u64).sum::<u64>() / BYTES_OF_A_TOKEN;
            let output_tokens = requests * u64::from(self.settings.most_tokens);
            let usage = Usage { requests, input_tokens, output_tokens, ..Usage::default() };
            total.add(&self.settings.budget.priced(model, usage));
        }
        total
    }

    /// Stores a file's answers, all or none. Returns how many it has, and why each other line has none.
    pub fn take_answers(&self, text: &str) -> Result<(usize, Vec<String>)> {
        let (mut replies, mut failures) = (Vec::new(), Vec::new());
        let text = text.replace("\n\u{feff}", "\n");
        for (index, line) in
            serde_json::Deserializer::from_str(&text).into_iter::<Value>().enumerate()
        {
            let line = line.map_err(|error| BadInput(format!("it is not JSON Lines: {error}")))?;
            for line in line.as_array().map_or(std::slice::from_ref(&line), Vec::as_slice) {
                let id = line["custom_id"].as_str().unwrap_or_default().trim().to_lowercase();
                let (key, limit) = id.rsplit_once('-').unwrap_or_default();
                let Some((stage, limit)) = key
                    .split_once('-')
                    .and_then(|it| it.0.parse::<ModelStage>().ok())
                    .zip(limit.parse().ok())
                else {
                    refuse!(
                        "answer {} has no `custom_id` of a request that --batch-out wrote",
                        index + 1
                    );
                };
                if line.get("response").is_none() && line.get("error").is_none() {
                    refuse!(
                        "answer {} has no `response`. Is this the file of requests?",
                        index + 1
                    );
                }
                let body = line["response"].get("body").filter(|it| !it.is_null()).unwrap_or(line);
                let status = line["response"]["status_code"].as_u64().map_or(200, |it| it as u16);
                let Some(wire::Answered { text, calls, message, ending, usage }) =
                    wire::read(status, body)
                else {
                    failures.push(wire::complaint(body));
                    continue;
                };
                if ending == Ending::Overflow && wire::may_fit_with_less(&text, limit) {
                    failures.push(format!("{text} A lower --max-tokens may let it fit."));
                    continue;
                }
                let own = self
                    .settings
                    .models
                    .get(&stage)
                    .filter(|it| it.len() == 1)
                    .map(|it| &*it[0].name);
                let model = own.or(body["model"].as_str()).unwrap_or("unnamed").to_owned();
                let usage = self
                    .settings
                    .budget
                    .priced(&model, usage.unwrap_or(Usage { requests: 1, ..Usage::default() }));
                replies.push((
                    key.to_owned(),
                    Reply { stage, model, text, calls, message, ending, limit, usage },
                ));
            }
        }
        for (key, reply) in &replies {
            // Later requests rest on an answer, so it is never replaced.
            if self.database.reply(key)?.is_none_or(|it| {
                it.ending != Ending::Whole
                    && (reply.ending == Ending::Whole
                        || it.limit < reply.limit
                        || it.ending == Ending::Overflow && it.limit != reply.limit)
            }) {
                self.database.add_reply(key, reply)?;
                locked(&self.state).account.usage.add(&reply.usage);
            }
        }
        Ok((replies.len(), failures))
    }
}
