//! A hard limit on what one command spends. A request goes out only if the worst case fits.

use std::sync::{Condvar, Mutex, PoisonError};

use swemill_task::{BadInput, Usage, locked, refuse};

use crate::Request;

/// The tokens that a chat template can add around one message.
const FRAME: u64 = 64;

/// Of a million tokens.
#[derive(Clone)]
pub struct Price {
    /// Empty for any model that has no price of its own.
    model: String,
    input: f64,
    output: f64,
}

/// A sum of money, as people write it.
pub fn amount(text: &str) -> Option<f64> {
    text.trim().trim_start_matches('$').parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)
}

impl std::str::FromStr for Price {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let (model, amounts) = text.rsplit_once('=').unwrap_or(("", text));

        match Vec::from_iter(amounts.split(',').map(amount))[..] {
            [Some(input), Some(output)] => {
                Ok(Self { model: model.trim().to_owned(), input, output })
            }
            _ => refuse!(
                "give the prices of a million input and output tokens, as in 1.25,10 or NAME=1.25,10"
            ),
        }
    }
}

#[derive(Default)]
pub struct Budget {
    pub(crate) cost: Option<f64>,
    tokens: Option<u64>,
    prices: Vec<Price>,
    /// What is spent, and the worst cases of the requests that are out.
    books: Mutex<(Usage, Vec<Usage>)>,
    settled: Condvar,
}

/// A request that is out. It is charged `charge` when it is dropped.
pub(crate) struct Hold<'a> {
    budget: &'a Budget,
    worst: Usage,
    pub charge: Usage,
}

impl Budget {
    pub fn new(cost: Option<f64>, tokens: Option<u64>, prices: Vec<Price>) -> Self {
        Self { cost, tokens, prices, ..Self::default() }
    }

    pub(crate) fn price(&self, model: &str) -> Option<&Price> {
        self.prices
            .iter()
            .filter(|it| it.model.is_empty() || it.model == model)
            .max_by_key(|it| it.model.len())
    }

    /// The user's price wins over what a gateway reports.
    pub(crate) fn priced(&self, model: &str, usage: Usage) -> Usage {
        let cost = |it: &Price| {
            (usage.input_tokens as f64 * it.input + usage.output_tokens as f64 * it.output) / 1e6
        };
        Usage { cost: self.price(model).map(cost).or(usage.cost), ..usage }
    }

    /// No token is shorter than a byte.
    pub(crate) fn at_most(&self, request: &Request<'_>, output_tokens: u64) -> Usage {
        let texts = request
            .messages
            .iter()
            .map(|it| it.whole())
            .chain(request.tools.iter().map(|it| it.to_string()));
        let input_tokens = texts.map(|it| it.len() as u64 + FRAME).sum();
        self.priced(
            &request.model.name,
            Usage { requests: 1, input_tokens, output_tokens, ..Usage::default() },
        )
    }

    /// Waits for the requests that are out, if what they leave could cover this one.
    pub(crate) fn hold(&self, worst: Usage) -> Result<Hold<'_>, String> {
        let fits = |(spent, out): &(Usage, Vec<Usage>)| {
            let mut total = worst;
            out.iter().chain([spent]).for_each(|it| total.add(it));
            self.tokens.is_none_or(|most| total.tokens() <= most)
                && self.cost.is_none_or(|most| total.cost.unwrap_or(0.0) <= most)
        };
        let books =
            self.settled.wait_while(locked(&self.books), |it| !fits(it) && !it.1.is_empty());
        let mut books = books.unwrap_or_else(PoisonError::into_inner);
        if !fits(&books) {
            let amount = |it: &Usage| {
                format!(
                    "{} tokens{}",
                    it.tokens(),
                    it.cost.map_or(String::new(), |it| format!(" (${it:.4})"))
                )
            };
            return Err(format!(
                "{} are spent, and the next request could take {}",
                amount(&books.0),
                amount(&worst)
            ));
        }
        books.1.push(worst);
        Ok(Hold { budget: self, worst, charge: worst })
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let (spent, out) = &mut *locked(&self.budget.books);
        out.iter().position(|it| *it == self.worst).map(|at| out.swap_remove(at));
        spent.add(&self.charge);
        self.budget.settled.notify_all();
    }
}
