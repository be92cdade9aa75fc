//! Writes a parsed template out again, with each use of a value going through one of `operators`.
//!
//! The result has the default delimiters, needs no trimming, and has everything on the line where it was.
//! Each expression is written so that a filter can follow it.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CallType, CompareOpKind, Expr, Stmt, UnaryOpKind};

use super::errors::{Result, mistake};
use super::{limits, sealed};

const READ: &str = "|_readable";
const READ_ALL: &str = "|_readable_throughout";

pub struct Rewriter<'a> {
    /// The text's first newline is the header's, and isn't printed.
    pub follows_header: bool,
    /// In `{{ }}`, a backslash in quotes is only a backslash. Ansible does this for text that YAML has unescaped.
    pub keeps_backslashes: bool,
    source: &'a str,
    out: String,
    line: usize,
    depth: usize,
    is_printing: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(source: &'a str) -> Self {
        let (out, line, depth) = (String::new(), 1, 0);
        Self { follows_header: false, keeps_backslashes: false, source, out, line, depth, is_printing: false }
    }

    pub fn template(mut self, template: &Stmt) -> Result<String> {
        self.statement(template)?;
        Ok(self.out)
    }

    pub fn sole_expression(mut self, expression: &Expr, guard: &str) -> Result<String> {
        self.is_printing = true;
        self.put("", expression, guard)?;
        Ok(self.out)
    }

    fn push(&mut self, text: &str) {
        self.out += text;
    }

    /// Only inside a tag, where a newline means nothing.
    fn go_to(&mut self, span: Span) {
        while self.line < span.start_line.into() {
            self.out.push('\n');
            self.line += 1;
        }
    }

    fn open(&mut self, keyword: &str, span: Span) {
        self.push("{% ");
        self.go_to(span);
        self.push(keyword);
    }

    fn put(&mut self, before: &str, expression: &Expr, after: &str) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::CHAIN || self.out.len() > 16 * limits::TEMPLATE_BYTES {
            return Err(mistake(format!("an expression may chain {} operators and filters", limits::CHAIN)));
        }
        self.push(before);
        self.expression(expression)?;
        self.push(after);
        self.depth -= 1;
        Ok(())
    }

    /// Closes the tag that is open, and writes what stands between it and the next.
    fn body(&mut self, body: &[Stmt], next_tag: &str) -> Result<()> {
        self.push(" %}");
        body.iter().try_for_each(|statement| self.statement(statement))?;
        self.push(next_tag);
        Ok(())
    }

    fn statement(&mut self, statement: &Stmt) -> Result<()> {
        match statement {
            Stmt::Template(it) => return it.children.iter().try_for_each(|child| self.statement(child)),
            Stmt::EmitRaw(it) => {
                let is_first = self.follows_header && it.span().start_offset == 0;
                let raw = it.raw.strip_prefix('\n').filter(|_| is_first).unwrap_or(it.raw);
                self.line += raw.matches('\n').count();
                self.push(&raw.replace('{', "{{ '{' }}"));
                return Ok(());
            }
            Stmt::EmitExpr(it) => {
                self.is_printing = true;
                self.put("{{ ", &it.expr, "|_print }}")?;
                self.is_printing = false;
                return Ok(());
            }
            Stmt::ForLoop(it) => {
                self.open(&format!("for {} in ", target(&it.target)), it.span());
                self.put("", &it.iter, "|_iterable")?;
                it.filter_expr.iter().try_for_each(|condition| self.put(" if ", condition, READ))?;
                self.push(if it.recursive { " recursive" } else { "" });
                self.body(&it.body, "{% else")?;
                self.body(&it.else_body, "{% endfor")?;
            }
            Stmt::IfCond(first) => {
                let mut branch = first;
                self.put("{% if ", &branch.expr, READ)?;
                while let [Stmt::IfCond(next)] = &branch.false_body[..] {
                    self.body(&branch.true_body, "{% elif ")?;
                    self.put("", &next.expr, READ)?;
                    branch = next;
                }
                self.body(&branch.true_body, "{% else")?;
                self.body(&branch.false_body, "{% endif")?;
            }
            Stmt::WithBlock(it) => {
                self.open("with ", it.span());
                for (place, (name, value)) in it.assignments.iter().enumerate() {
                    self.assignment(if place == 0 { "" } else { ", " }, name, value)?;
                }
                self.body(&it.body, "{% endwith")?;
            }
            Stmt::Set(it) => self.assignment("{% set ", &it.target, &it.expr)?,
            Stmt::SetBlock(it) => {
                self.open(&format!("set {}", target(&it.target)), it.span());
                it.filter.iter().try_for_each(|filter| self.put("|", filter, ""))?;
                self.body(&it.body, "{% endset")?;
            }
            Stmt::FilterBlock(it) => {
                self.put("{% filter ", &it.filter, "|_print")?;
                self.body(&it.body, "{% endfilter")?;
            }
            Stmt::AutoEscape(_) => return Err(mistake("there is no `autoescape`; use the filter `escape`")),
            Stmt::Block(it) => {
                self.open(
                    &format!("block {}{}", it.name, if it.required { " required" } else { "" }),
                    it.span(),
                );
                self.body(&it.body, "{% endblock")?;
            }
            Stmt::Extends(it) => {
                self.open("extends ", it.span());
                self.put("", &it.name, READ_ALL)?;
            }
            Stmt::Include(it) => {
                self.open("include ", it.span());
                self.put("", &it.name, READ_ALL)?;
                self.push(if it.ignore_missing { " ignore missing" } else { "" });
            }
            Stmt::Import(it) => {
                self.open("import ", it.span());
                self.put("", &it.expr, &format!("{READ_ALL} as {}", target(&it.name)))?;
            }
            Stmt::FromImport(it) => {
                let names = it.names.iter().map(|(name, alias)| {
                    format!("{} as {}", target(name), target(alias.as_ref().unwrap_or(name)))
                });
                self.open("from ", it.span());
                self.put("", &it.expr, &format!("{READ_ALL} import {}", Vec::from_iter(names).join(", ")))?;
            }
            Stmt::Macro(it) => {
                self.open(&format!("macro {}", it.name), it.span());
                self.parameters(it)?;
                self.body(&it.body, "{% endmacro")?;
            }
            Stmt::CallBlock(it) => {
                self.open("call", it.span());
                self.parameters(&it.macro_decl)?;
                self.put(" (", &it.call.expr, ")(")?;
                self.arguments(&it.call.args, "")?;
                self.body(&it.macro_decl.body, "{% endcall")?;
            }
            Stmt::Continue(it) => self.open("continue", it.span()),
            Stmt::Break(it) => self.open("break", it.span()),
            Stmt::Do(it) => {
                self.open("if [", it.span());
                self.call(&it.call)?;
                self.push("] %}{% endif");
            }
        }
        self.push(" %}");
        Ok(())
    }

    fn assignment(&mut self, before: &str, name: &Expr, value: &Expr) -> Result<()> {
        let guard = if matches!(name, Expr::List(_)) { "|_iterable" } else { "" };
        self.put(&format!("{before}{} = ", target(name)), value, guard)
    }

    fn parameters(&mut self, declared: &ast::Macro) -> Result<()> {
        let required = declared.args.len().saturating_sub(declared.defaults.len());
        self.push("(");
        for (place, name) in declared.args.iter().enumerate() {
            self.push(&target(name));
            let default = place.checked_sub(required).and_then(|place| declared.defaults.get(place));
            default.into_iter().try_for_each(|default| self.put("=", default, ""))?;
            self.push(", ");
        }
        self.push(")");
        Ok(())
    }

    fn expression(&mut self, expression: &Expr) -> Result<()> {
        match expression {
            Expr::Var(it) => {
                self.go_to(it.span());
                self.push(it.id);
            }
            Expr::Const(it) => {
                self.go_to(it.span());
                let constant = match it.value.as_str() {
                    Some(text) => quoted(self.as_written(it.span()).unwrap_or(sealed::admit(text)?)),
                    None => it.value.to_string(),
                };
                self.push(&constant);
            }
            Expr::GetAttr(it) => {
                self.put("", &it.expr, &format!("|_get({}, {})", quoted(it.name), quoted(&path(&it.expr))))?;
            }
            Expr::GetItem(it) => {
                self.put("", &it.expr, "")?;
                self.put("|_get(", &it.subscript_expr, &format!(", {})", quoted(&path(&it.expr))))?;
            }
            Expr::Slice(it) => {
                self.put("(", &it.expr, "|_iterable)[")?;
                for (bound, after) in [(&it.start, ":"), (&it.stop, ":"), (&it.step, "]")] {
                    bound.iter().try_for_each(|bound| self.put("", bound, READ))?;
                    self.push(after);
                }
            }
            Expr::UnaryOp(it) => {
                let before = if matches!(it.op, UnaryOpKind::Not) { "(not " } else { "(0 - " };
                self.put(before, &it.expr, "|_readable)")?;
            }
            Expr::BinOp(it) => self.binary(it)?,
            Expr::Compare(it) => {
                let mut left = &it.expr;
                for (place, next) in it.ops.iter().enumerate() {
                    self.push(if place == 0 { "(" } else { " and " });
                    self.comparison(left, next.op, &next.expr)?;
                    left = &next.expr;
                }
                self.push(")");
            }
            Expr::IfExpr(it) => {
                self.put("(", &it.true_expr, "")?;
                self.put(" if ", &it.test_expr, READ)?;
                match &it.false_expr {
                    Some(otherwise) => self.put(" else ", otherwise, ")")?,
                    None => self.push(" else '')"),
                }
            }
            Expr::Filter(it) => {
                it.expr.iter().try_for_each(|subject| self.put("", subject, "|"))?;
                self.go_to(it.span());
                self.push(&format!("{}(", short_name(it.name)));
                self.arguments(&it.args, "")?;
            }
            Expr::Test(it) => {
                self.put("", &it.expr, &format!(" is {}(", short_name(it.name)))?;
                self.arguments(&it.args, "")?;
            }
            Expr::Call(it) => self.call(it)?,
            Expr::List(it) => self.list("[", &it.items, "]|_editable")?,
            Expr::Tuple(it) => self.list("(", &it.items, ")")?,
            Expr::Map(it) => {
                self.push("{");
                for (key, value) in it.keys.iter().zip(&it.values) {
                    self.put("", key, READ_ALL)?;
                    self.put(": ", value, ", ")?;
                }
                self.push("}|_editable");
            }
        }
        Ok(())
    }

    /// A quoted text with its backslashes, where they are kept.
    fn as_written(&self, span: Span) -> Option<&'a str> {
        let written = self.source.get(span.start_offset as usize..span.end_offset as usize)?;
        let quote = written.chars().next().filter(|_| self.keeps_backslashes && self.is_printing)?;
        written.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
    }

    fn list(&mut self, open: &str, items: &[Expr], close: &str) -> Result<()> {
        self.push(open);
        items.iter().try_for_each(|item| self.put("", item, ", "))?;
        self.push(close);
        Ok(())
    }

    fn binary(&mut self, binary: &ast::BinOp) -> Result<()> {
        let ast::BinOp { op, left, right } = binary;
        let is_format = matches!(left, Expr::Const(it) if it.value.as_str().is_some());
        let [before, between, after] = match op {
            BinOpKind::Eq => return self.comparison(left, CompareOpKind::Eq, right),
            BinOpKind::Ne => return self.comparison(left, CompareOpKind::Ne, right),
            BinOpKind::Lt => return self.comparison(left, CompareOpKind::Lt, right),
            BinOpKind::Lte => return self.comparison(left, CompareOpKind::Lte, right),
            BinOpKind::Gt => return self.comparison(left, CompareOpKind::Gt, right),
            BinOpKind::Gte => return self.comparison(left, CompareOpKind::Gte, right),
            BinOpKind::In => return self.comparison(left, CompareOpKind::In, right),
            BinOpKind::Concat => ["", "|_concat(", ")"],
            BinOpKind::Rem if is_format => ["", "|format(*", "|_operands)"],
            BinOpKind::ScAnd => ["(", "|_readable and ", ")"],
            BinOpKind::ScOr => ["(", "|_readable or ", ")"],
            BinOpKind::Add => ["(", "|_addend + ", "|_addend)"],
            BinOpKind::Sub => ["(", "|_readable - ", "|_readable)"],
            BinOpKind::Mul => ["(", "|_readable * ", "|_readable)"],
            BinOpKind::Div => ["(", "|_readable / ", "|_readable)"],
            BinOpKind::FloorDiv => ["(", "|_readable // ", "|_readable)"],
            BinOpKind::Rem => ["(", "|_readable % ", "|_readable)"],
            BinOpKind::Pow => ["(", "|_readable ** ", "|_readable)"],
        };
        self.put(before, left, between)?;
        self.put("", right, after)
    }

    /// Each comparison is also a test, which has the guards.
    fn comparison(&mut self, left: &Expr, operator: CompareOpKind, right: &Expr) -> Result<()> {
        let test = match operator {
            CompareOpKind::Eq => " is eq(",
            CompareOpKind::Ne => " is ne(",
            CompareOpKind::Lt => " is lt(",
            CompareOpKind::Lte => " is le(",
            CompareOpKind::Gt => " is gt(",
            CompareOpKind::Gte => " is ge(",
            CompareOpKind::In => " is in(",
            CompareOpKind::NotIn => " is not in(",
        };
        self.put("", left, test)?;
        self.put("", right, ")")
    }

    fn call(&mut self, call: &ast::Call) -> Result<()> {
        match call.identify_call() {
            CallType::Function(_) => self.put("", &call.expr, "(")?,
            CallType::Method(receiver, name) => {
                self.put("", receiver, &format!("|_call({}, ", quoted(name)))?
            }
            CallType::Block(name) => self.push(&format!("self.{name}(")),
            CallType::Object(callee) => self.put("(", callee, "|_readable)(")?,
        }
        let is_recursion = matches!(call.identify_call(), CallType::Function("loop"));
        self.arguments(&call.args, if is_recursion { "|_iterable" } else { "" })
    }

    /// Closes the parenthesis too.
    fn arguments(&mut self, arguments: &[CallArg], guard: &str) -> Result<()> {
        for argument in arguments {
            match argument {
                CallArg::Pos(value) => self.put("", value, guard),
                CallArg::Kwarg(name, value) => self.put(&format!("{name}="), value, guard),
                CallArg::PosSplat(values) => self.put("*", values, "|_iterable"),
                CallArg::KwargSplat(values) => self.put("**", values, READ),
            }?;
            self.push(", ");
        }
        self.push(")");
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn short_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").unwrap_or(name)
}

/// What a statement assigns to.
fn target(expression: &Expr) -> String {
    match expression {
        Expr::List(it) => format!("({})", String::from_iter(it.items.iter().map(|item| target(item) + ","))),
        other => path(other),
    }
}

/// How the template spells a chain of lookups, for messages.
fn path(expression: &Expr) -> String {
    match expression {
        Expr::Var(it) => it.id.into(),
        Expr::Const(it) => format!("{:?}", it.value),
        Expr::GetAttr(it) => format!("{}.{}", path(&it.expr), it.name),
        Expr::GetItem(it) => format!("{}[{}]", path(&it.expr), path(&it.subscript_expr)),
        _ => "(…)".into(),
    }
}
