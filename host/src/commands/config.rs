use std::{collections::BTreeMap, sync::Arc};

use console::measure_text_width;
use garboard_effect::Result;
use garboard_environment::{Kind, Tree};
use garboard_live::ThisMachine;
use serde_json::{Value as Json, json};

use crate::{
    exit::Exit,
    flags::Global,
    view::{self, Page, yaml},
};

/// Places stand in one column, unless a line is longer than this.
const WIDEST: usize = 56;

/// Print the resolved environment, and where each value came from
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard config -f staging.yaml
  garboard config --node wk-1")]
pub struct Config {
    /// Only what holds for this node, with its `ssh` and `overrides` merged in
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

impl Config {
    pub fn perform(self, global: &Global) -> Result<Exit> {
        let environment = global.present_environment()?;
        let mut tree = match &self.node {
            Some(name) => environment.resolved_for(environment.node(name)?),
            None => environment.resolved().clone(),
        };
        let mut masked = tree.to_json();
        garboard_gate::mask(&environment, Arc::new(ThisMachine), &mut masked);
        take_masks(&mut tree, &masked);
        view::answer(global.json, || document(&tree), |page| write(page, &tree));
        Ok(Exit::Done)
    }
}

/// Gives each scalar its text in `masked`, where that differs.
fn take_masks(tree: &mut Tree, masked: &Json) {
    if tree.to_json() == *masked {
        return;
    }
    match &mut tree.kind {
        Kind::List(items) => {
            let items = Arc::make_mut(items).iter_mut().enumerate();
            items.for_each(|(index, item)| take_masks(item, &masked[index]));
        }
        Kind::Map(map) => {
            Arc::make_mut(map).iter_mut().for_each(|(key, entry)| take_masks(&mut entry.value, &masked[key]));
        }
        scalar => *scalar = Kind::Text(masked.as_str().unwrap_or_default().into()),
    }
}

fn write(page: &mut Page, tree: &Tree) {
    let lines = yaml::lines(tree);
    let widths = lines.iter().map(|line| measure_text_width(&line.text));
    let column = widths.filter(|width| *width <= WIDEST).max().unwrap_or(0);
    for line in lines {
        match line.at {
            Some(at) => {
                page.remarked(&format!("{:column$}  ", line.text), &format!("# {}", at.without_column()))
            }
            None => page.remarked(&line.text, ""),
        }
    }
}

fn document(tree: &Tree) -> Json {
    let mut sources = BTreeMap::new();
    add_sources(&mut sources, String::new(), tree);
    json!({ "config": tree.to_json(), "sources": sources })
}

/// The place of each value that holds no other, by its JSON pointer.
fn add_sources(sources: &mut BTreeMap<String, String>, pointer: String, tree: &Tree) {
    let keys = tree.entries().map(|(key, entry)| (key.replace('~', "~0").replace('/', "~1"), &entry.value));
    let items = tree.as_list().unwrap_or_default().iter().enumerate();
    let mut inner = keys.chain(items.map(|(index, item)| (index.to_string(), item))).peekable();
    if inner.peek().is_none() {
        sources.insert(pointer, tree.at.to_string());
        return;
    }
    inner.for_each(|(step, value)| add_sources(sources, format!("{pointer}/{step}"), value));
}
