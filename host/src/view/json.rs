//! One JSON document a line, safe to show on a terminal.

use std::fmt::Write;

use serde::Serialize;

use super::text::{is_unsafe, opens_command};

pub fn line(document: &impl Serialize) -> String {
    let json = serde_json::to_string(document).unwrap_or_else(|cause| {
        serde_json::json!({ "event": "warning", "text": cause.to_string() }).to_string()
    });
    let mut line = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        // JSON lets DEL, C1 controls and bidi marks stand as they are. They occur only inside strings.
        if is_unsafe(c) || (c == '[' && opens_command(&line)) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(line, "\\u{unit:04x}");
            }
        } else {
            line.push(c);
        }
    }
    line.push('\n');
    line
}
