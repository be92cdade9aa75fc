//! A template's text: reading it, its `#jinja2:` header, and parsing it.

use garboard_sdk::{Code, File, ensure};
use minijinja::machinery::{self, Token, ast};
use minijinja::syntax::SyntaxConfig;

use super::errors::{Result, explain, mistake};
use super::rewrite::Rewriter;
use super::{limits, sealed};

const HEADER: &str = "#jinja2:";
const LONGEST_EXCERPT: usize = 60;

/// The name of any source that is no file.
pub const INLINE: &str = "";

#[derive(Clone, Copy)]
pub enum Source<'a> {
    File {
        path: &'a str,
        text: &'a str,
    },
    Text(&'a str),
    /// Text, but one `{{ expression }}` keeps its type.
    Typed(&'a str),
    /// The same for a var, in which something may yet be undefined or unknown.
    Var(&'a str),
    Expression(&'a str),
    Condition(&'a str),
}

pub enum Rewritten {
    Template(String),
    Expression(String),
}

/// A local file, with the line ends and the byte order mark of a clean one.
pub fn read(path: &str) -> garboard_sdk::Result<Option<String>> {
    let Some(bytes) = File::local(path).read()? else { return Ok(None) };
    let most = limits::TEMPLATE_BYTES;
    ensure!(bytes.len() <= most, Code::Invalid, "{path} is larger than the {} MiB of a template", most >> 20);
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| {
        Code::Invalid.with(format!("{path} is not UTF-8 text, or has a NUL; save it as UTF-8"))
    })?;
    Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")))
}

impl<'a> Source<'a> {
    pub fn name(self) -> &'a str {
        if let Self::File { path, .. } = self { path } else { INLINE }
    }

    fn text(self) -> &'a str {
        match self {
            Self::File { text, .. } | Self::Text(text) | Self::Typed(text) | Self::Var(text) => text,
            Self::Expression(text) | Self::Condition(text) => text,
        }
    }

    /// How a message names it: a file by its path and line, and any other by quoting the line.
    pub fn place(self, line: Option<usize>) -> String {
        if let Self::File { path, .. } = self {
            return line.map_or_else(|| path.into(), |line| format!("{path}:{line}"));
        }
        let (mut lines, number) = (self.text().lines(), line.unwrap_or(1));
        let which = if line.is_some() && lines.clone().count() > 1 {
            format!("line {number}, ")
        } else {
            String::new()
        };
        let quoted = lines.nth(number - 1).unwrap_or_default().trim();
        let end = quoted.floor_char_boundary(LONGEST_EXCERPT);
        format!("{which}`{}{}`", &quoted[..end], if end < quoted.len() { "…" } else { "" })
    }

    /// For an error of `rewritten`.
    pub fn refusal(self, error: &minijinja::Error) -> garboard_sdk::Error {
        let mut refusal = explain(error).context(self.place(error.line()));
        let line = error.line().and_then(|number| self.text().lines().nth(number - 1));
        if line.is_some_and(|line| line.contains('\u{a0}')) {
            refusal.message += "; the line has a no-break space, which a tag can't have";
        }
        refusal
    }

    /// Ansible gives the result at least as many newlines at its end as the template has, unless it printed nothing.
    pub fn with_trailing_newlines(self, mut result: String) -> String {
        let count = |text: &str| text.len() - text.trim_end_matches('\n').len();
        let has_printed =
            !result.is_empty() || self.text().trim().is_empty() || self.text().trim_end().ends_with("}}");
        if has_printed && !matches!(self, Self::Expression(_) | Self::Condition(_)) {
            result += &"\n".repeat(count(self.text()).saturating_sub(count(&result)));
        }
        result
    }

    pub fn rewritten(self) -> Result<Rewritten> {
        let text = sealed::admit(self.text())?;
        if text.len() > limits::TEMPLATE_BYTES {
            return Err(mistake(format!(
                "it is larger than the {} MiB of a template",
                limits::TEMPLATE_BYTES >> 20
            )));
        }
        if let Self::Expression(_) | Self::Condition(_) = self {
            return self.bare(text).map(Rewritten::Expression);
        }
        // The header's own newline stays, so that the lines keep their numbers.
        let (header, text) = match text.strip_prefix(HEADER) {
            Some(rest) => rest.split_at(rest.find('\n').unwrap_or(rest.len())),
            None => ("", text),
        };
        let syntax = syntax(header)?;
        check_chains(text, false, &syntax)?;
        let parsed = machinery::parse(text, self.name(), syntax)?;
        let mut rewriter = Rewriter::new(text);
        rewriter.follows_header = text.len() < self.text().len();
        rewriter.keeps_backslashes = !matches!(self, Self::File { .. });
        let sole = match &parsed {
            ast::Stmt::Template(template) => match &template.children[..] {
                [ast::Stmt::EmitExpr(sole)] => Some(&sole.expr),
                _ => None,
            },
            _ => None,
        };
        match (self, sole) {
            (Self::Typed(_), Some(sole)) => {
                rewriter.sole_expression(sole, "|_data").map(Rewritten::Expression)
            }
            (Self::Var(_), Some(sole)) => rewriter.sole_expression(sole, "").map(Rewritten::Expression),
            _ => rewriter.template(&parsed).map(Rewritten::Template),
        }
    }

    fn bare(self, text: &str) -> Result<String> {
        if text.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}")) {
            return Err(mistake(
                "this is an expression already; leave out `{{` and `}}`, and join texts by `~`",
            ));
        }
        check_chains(text, true, &SyntaxConfig::default())?;
        let parsed = machinery::parse_expr(text)?;
        if matches!(&parsed, ast::Expr::Const(constant) if constant.value.as_str().is_some()) {
            return Err(mistake("this is only a text in quotes; leave out the inner quotes"));
        }
        let guard = if matches!(self, Self::Condition(_)) { "|_condition" } else { "|_data" };
        Rewriter::new(text).sole_expression(&parsed, guard)
    }
}

/// Ansible's defaults, changed by a header such as `lstrip_blocks: True, variable_start_string: '[%'`.
fn syntax(header: &str) -> Result<SyntaxConfig> {
    let mut builder = SyntaxConfig::builder();
    builder.trim_blocks(true);
    let mut delimiters = [
        ("block_start_string", "{%"),
        ("block_end_string", "%}"),
        ("variable_start_string", "{{"),
        ("variable_end_string", "}}"),
        ("comment_start_string", "{#"),
        ("comment_end_string", "#}"),
    ];
    for setting in header.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
        let (key, value) = setting.split_once(':').unwrap_or((setting, ""));
        let (key, written) = (key.trim(), value.trim());
        let value = written.trim_matches(['"', '\'']);
        let flag = value.to_lowercase().parse::<bool>();
        match (key, flag, delimiters.iter_mut().find(|(name, _)| *name == key)) {
            (_, _, Some((_, delimiter))) => *delimiter = value,
            // Python takes any text for true, so `"False"` in quotes would mean the opposite.
            (_, Ok(false), _) if value != written => {
                return Err(mistake(format!("write `{key}: False` without quotes")));
            }
            ("trim_blocks", Ok(flag), _) => _ = builder.trim_blocks(flag),
            ("lstrip_blocks", Ok(flag), _) => _ = builder.lstrip_blocks(flag),
            ("keep_trailing_newline", Ok(flag), _) => _ = builder.keep_trailing_newline(flag),
            _ => {
                return Err(mistake(format!(
                    "`{HEADER}` can't set `{setting}`; it takes True or False for trim_blocks, lstrip_blocks and \
                     keep_trailing_newline, and delimiters such as variable_start_string"
                )));
            }
        }
    }
    let [block, block_end, variable, variable_end, comment, comment_end] =
        delimiters.map(|(_, it)| it.to_owned());
    builder.block_delimiters(block, block_end).variable_delimiters(variable, variable_end);
    builder.comment_delimiters(comment, comment_end).build()
}

/// minijinja's parser bounds nesting, but not chains, which nest as deeply once they are parsed.
fn check_chains(text: &str, is_expression: bool, syntax: &SyntaxConfig) -> Result<()> {
    // For each `if` that is open, its `elif`s so far.
    let (mut operators, mut branches, mut opens_tag) = (0, Vec::new(), false);
    for (token, _) in machinery::tokenize(text, is_expression, syntax.clone()).map_while(Result::ok) {
        match token {
            Token::BlockStart | Token::VariableStart => operators = 0,
            Token::Ident("if") if opens_tag => branches.push(0),
            Token::Ident("elif") => branches.last_mut().into_iter().for_each(|count| *count += 1),
            Token::Ident("endif") => _ = branches.pop(),
            Token::Ident("and" | "or" | "not" | "is" | "if") => operators += 1,
            Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) => {}
            Token::Comma | Token::Colon | Token::BraceOpen | Token::BraceClose | Token::TemplateData(_) => {}
            _ => operators += 1,
        }
        opens_tag = matches!(token, Token::BlockStart);
        if operators > limits::OPERATORS_IN_TAG || opens_tag && branches.iter().sum::<usize>() > limits::CHAIN
        {
            let (operators, branches) = (limits::OPERATORS_IN_TAG, limits::CHAIN);
            return Err(mistake(format!(
                "a tag may have {operators} operators, and an `if` {branches} branches"
            )));
        }
    }
    Ok(())
}
