//! The assignments of a .env file, read as a shell would but with nothing run.

use std::str::Chars;

use indexmap::IndexMap;

use crate::Location;
use crate::budget::check_depth;
use crate::problems::{Problem, quoted};
use crate::source::{MAX_FILE_BYTES, Source};

#[derive(Clone, Default)]
pub(super) struct Variable {
    /// Of its name.
    pub at: Location,
    pub text: String,
    /// The offset in `text`, the line and the column of each word.
    words: Vec<(usize, usize, usize)>,
    /// It uses a name that has no value. That matters only if the variable itself is used.
    pub unset: Option<Problem>,
    /// An earlier assignment that this one discards.
    pub replaces: Option<Location>,
}

impl Variable {
    /// Where the word at this offset of `text` was written.
    pub fn locate(&self, offset: usize) -> Location {
        let before = self.words.partition_point(|(start, ..)| *start <= offset);
        let word = before.checked_sub(1).and_then(|index| self.words.get(index));
        word.map_or_else(|| self.at.clone(), |(_, line, column)| self.at.at(*line, *column))
    }

    fn push(&mut self, text: &str, (line, column): (usize, usize)) {
        if self.text.chars().next_back().is_none_or(is_separator) && !text.chars().all(is_separator) {
            self.words.push((self.text.len(), line, column));
        }
        self.text.push_str(text);
    }

    fn push_char(&mut self, character: char, place: (usize, usize)) {
        self.push(character.encode_utf8(&mut [0; 4]), place);
    }
}

pub(super) fn is_separator(character: char) -> bool {
    character.is_whitespace() || character == ','
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_part)
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub(super) fn parse(source: &Source) -> Result<IndexMap<String, Variable>, Problem> {
    let mut parser = Parser {
        rest: source.text.chars(),
        place: (1, 1),
        whole: &source.whole,
        variables: IndexMap::new(),
        name: "",
        builds_on_itself: false,
        expanded: 0,
    };
    loop {
        parser.take_while(|c| c.is_whitespace() || c == ';');
        match parser.peek() {
            None => return Ok(parser.variables),
            Some('#') => drop(parser.take_while(|c| c != '\n')),
            Some(_) => parser.statement()?,
        }
    }
}

struct Parser<'a> {
    rest: Chars<'a>,
    /// The line and column of the next character.
    place: (usize, usize),
    whole: &'a Location,
    variables: IndexMap<String, Variable>,
    /// The variable that is being assigned.
    name: &'a str,
    builds_on_itself: bool,
    /// Bytes that `$NAME` has produced so far.
    expanded: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<char> {
        self.rest.clone().next()
    }

    fn next(&mut self) -> Option<char> {
        let (character, (line, column)) = (self.rest.next()?, self.place);
        self.place = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        Some(character)
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && self.next().is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.rest.as_str();
        while self.peek().is_some_and(&wanted) {
            self.next();
        }
        &start[..start.len() - self.rest.as_str().len()]
    }

    fn blanks(&mut self) -> &'a str {
        self.take_while(|c| c.is_whitespace() && c != '\n')
    }

    fn locate(&self, (line, column): (usize, usize)) -> Location {
        self.whole.at(line, column)
    }

    fn statement(&mut self) -> Result<(), Problem> {
        let at = self.locate(self.place);
        self.name = self.take_while(is_name_part);
        self.blanks();
        let declared = ["export", "readonly", "declare"].contains(&self.name) && self.peek() != Some('=');
        if declared {
            while self.eat('-') {
                self.take_while(is_name_part);
                self.blanks();
            }
            self.name = self.take_while(is_name_part);
            self.blanks();
        }
        let appends = self.eat('+');
        if !is_name(self.name) || !self.eat('=') {
            let rest = self.take_while(|c| !"\n#;".contains(c));
            let exports_names = declared && rest.split_whitespace().all(is_name);
            let sets_options = self.name == "set" && (appends || rest.starts_with('-'));
            if exports_names || sets_options {
                return Ok(());
            }
            // The line is not quoted: such files often hold passwords too.
            return Err(
                at.problem("this line is not NAME=VALUE, and nothing here is run; fix it or put `#` first")
            );
        }
        let earlier = self.variables.get_mut(self.name).filter(|_| appends).map(std::mem::take);
        let mut variable = Variable { at, ..earlier.unwrap_or_default() };
        self.builds_on_itself = appends;
        self.value(&mut variable)?;
        if let Some(earlier) = self.variables.get(self.name).filter(|_| !self.builds_on_itself) {
            variable.replaces = Some(earlier.at.clone());
        }
        self.variables.insert(self.name.to_owned(), variable);
        Ok(())
    }

    /// Unlike a shell's, an unquoted value goes on over blanks to the end of its line.
    fn value(&mut self, value: &mut Variable) -> Result<(), Problem> {
        let mut blanks = self.blanks();
        let opened = self.place;
        let array = self.eat('(');
        let mut started = array;
        loop {
            let place = self.place;
            match self.peek() {
                None if array => return Err(self.unclosed("(", opened)),
                Some(')') if array => {
                    self.next();
                    return Ok(());
                }
                Some('\n') if array => {
                    value.push("\n", place);
                    blanks = self.take_while(char::is_whitespace);
                    continue;
                }
                None | Some('\n') => return Ok(()),
                Some(';') if self.ends_statement() => return Ok(()),
                Some('#') if !blanks.is_empty() => drop(self.take_while(|c| c != '\n')),
                Some(_) => {
                    value.push(if started { blanks } else { "" }, place);
                    self.part(value, 0)?;
                    started = true;
                }
            }
            blanks = self.blanks();
        }
    }

    /// At a `;`. One that is followed by other text than an assignment is part of the value, as in dotenv.
    fn ends_statement(&self) -> bool {
        let rest = self.rest.as_str()[1..].trim_start_matches([' ', '\t']);
        let after_name = rest.trim_start_matches(is_name_part).trim_start_matches('+');
        rest.is_empty()
            || rest.starts_with(['\n', '#'])
            || rest.starts_with("export ")
            || after_name.starts_with('=')
    }

    /// One character, quotation or expansion.
    fn part(&mut self, value: &mut Variable, depth: usize) -> Result<(), Problem> {
        let opened = self.place;
        check_depth(depth, &value.at)?;
        if self.eat('\'') {
            while !self.eat('\'') {
                let place = self.place;
                value.push_char(self.next().ok_or_else(|| self.unclosed("'", opened))?, place);
            }
        } else if self.eat('"') {
            while !self.eat('"') {
                self.peek().ok_or_else(|| self.unclosed("\"", opened))?;
                self.character(value, true, depth)?;
            }
        } else {
            self.character(value, false, depth)?;
        }
        Ok(())
    }

    fn character(&mut self, value: &mut Variable, in_quotes: bool, depth: usize) -> Result<(), Problem> {
        let place = self.place;
        match self.next() {
            Some('`') => return Err(self.substitution(place)),
            Some('$') => return self.expansion(value, place, depth),
            Some('\\') => match self.next() {
                None | Some('\n') => {}
                Some('n') if in_quotes => value.push("\n", place),
                Some(other) if in_quotes && !"$`\"\\".contains(other) => {
                    value.push(&format!("\\{other}"), place)
                }
                Some(other) => value.push_char(other, place),
            },
            Some(other) => value.push_char(other, place),
            None => {}
        }
        Ok(())
    }

    /// After a `$`. A name is looked up in the lines above, then in the process's environment.
    fn expansion(
        &mut self,
        value: &mut Variable,
        place: (usize, usize),
        depth: usize,
    ) -> Result<(), Problem> {
        if self.peek() == Some('(') {
            return Err(self.substitution(place));
        }
        let braced = self.eat('{');
        let name = self.take_while(is_name_part);
        if name.is_empty() && !braced {
            value.push("$", place);
            return Ok(());
        }
        let at = self.locate(place);
        self.builds_on_itself |= name == self.name;
        let from_process = || Some((std::env::var(name).ok()?, None));
        let known = self.variables.get(name).map(|known| (known.text.clone(), known.unset.clone()));
        let mut found = known.or_else(from_process);
        self.expanded += found.as_ref().map_or(0, |(text, _)| text.len());
        if self.expanded > MAX_FILE_BYTES {
            return Err(
                at.problem(format!("variables expand to over {} MiB; repeat less", MAX_FILE_BYTES >> 20))
            );
        }
        if braced && !self.eat('}') {
            if self.eat(':') {
                found = found.filter(|(text, _)| !text.is_empty());
            }
            let operator = self.peek();
            let mut operand = Variable { at: at.clone(), ..Variable::default() };
            while !self.eat('}') {
                self.peek().ok_or_else(|| self.unclosed("${", place))?;
                self.part(&mut operand, depth + 1)?;
            }
            found = match operator {
                Some('-') => found.or_else(|| Some((operand.text.get(1..)?.to_owned(), operand.unset))),
                Some('?') => found,
                _ => {
                    Some((String::new(), Some(at.problem("only ${NAME} and ${NAME:-DEFAULT} are expanded"))))
                }
            };
        }
        let (text, unset) = found.unwrap_or_else(|| {
            let message =
                format!("{} has no value; set it above this line, or in the environment", quoted(name));
            (String::new(), Some(at.problem(message)))
        });
        value.push(&text, place);
        value.unset = value.unset.take().or(unset);
        Ok(())
    }

    fn substitution(&self, place: (usize, usize)) -> Problem {
        self.locate(place).problem(format!(
            "`{}` uses a command substitution, which is never run; write its value, \
             or use `inventory: {{ command: […] }}`",
            self.name
        ))
    }

    fn unclosed(&self, mark: &str, opened: (usize, usize)) -> Problem {
        self.locate(opened).problem(format!("this `{mark}` in `{}` is never closed; close it", self.name))
    }
}
