//! The lines at the foot of a terminal that show what is running now.

use std::time::Duration;

use console::{measure_text_width, truncate_str};

use super::{
    page::{Tone, paint},
    stage::Activity,
    story::Story,
    text::{clean, duration, numbered},
};

const SPINNER: [&str; 4] = ["|", "/", "-", "\\"];
/// However tall the screen, the finished stages keep most of it.
const MOST_ROWS: usize = 16;
const BAR_CELLS: u128 = 10;

/// Fewer lines than `rows`, each narrower than `columns`, so that moving up over them is exact.
pub fn frame(story: &Story, elapsed: Duration, (rows, columns): (usize, usize)) -> Vec<String> {
    let colour = story.page.colour;
    let spinner = paint(colour, Tone::Info, SPINNER[(elapsed.as_millis() / 100 % 4) as usize]);
    let room = rows.saturating_sub(1).min(MOST_ROWS);
    let mut lines = Vec::new();
    for stage in &story.open {
        let Some(tasks) = stage.tasks() else { continue };
        let place = story.stages.iter().position(|name| *name == stage.name);
        let place = place.map(|index| format!("[{}/{}] ", index + 1, story.stages.len())).unwrap_or_default();
        let mut facts = format!("{}/{tasks}", stage.tally.total());
        if stage.tally.total() > 0 {
            facts += &format!(" ({})", stage.tally.describe(story.plan));
        }
        let name = paint(colour, Tone::Strong, &brief(&stage.name));
        let time = duration(stage.started.elapsed().as_secs().max(1) * 1000).replace(".0s", "s");
        lines.push(format!("{spinner} {place}{name} {facts} {}", paint(colour, Tone::Faint, &time)));

        // Those that have run longest come first: they are the ones to worry about.
        let mut running: Vec<_> = stage.running.iter().collect();
        running.sort_unstable_by_key(|(node, activity)| (activity.started, numbered(node), *node));
        let free = room.saturating_sub(lines.len());
        let hidden = if running.len() > free { running.split_off(free.saturating_sub(1)).len() } else { 0 };
        let width =
            running.iter().map(|(node, _)| measure_text_width(node)).max().unwrap_or(0).min(columns / 2);
        for (node, activity) in running {
            lines.push(format!(
                "    {:width$}  {}",
                brief(node),
                paint(colour, Tone::Faint, &doing(activity))
            ));
        }
        if hidden > 0 {
            lines.push(paint(colour, Tone::Faint, &format!("    and {hidden} more")));
        }
    }
    if lines.is_empty() {
        let doing = if story.stages.is_empty() { "preparing" } else { "working" };
        lines.push(format!("{spinner} {doing}"));
    }
    lines.truncate(room);
    let fit = |line: &String| {
        truncate_str(line, columns.saturating_sub(1), if columns > 8 { "..." } else { "" }).into_owned()
    };
    lines.iter().map(fit).collect()
}

fn doing(activity: &Activity) -> String {
    let text = if activity.doing.is_empty() { "running".into() } else { brief(&activity.doing) };
    match activity.progress {
        Some((done, total)) if total > 0 => {
            let part = |whole: u128| (u128::from(done.min(total)) * whole / u128::from(total)) as usize;
            format!("[{:1$}] {2:3}% {text}", "=".repeat(part(BAR_CELLS)), BAR_CELLS as usize, part(100))
        }
        _ => text,
    }
}

/// No screen shows more of one line than this, so no more is cleaned for each frame.
fn brief(text: &str) -> String {
    clean(&text[..text.floor_char_boundary(1024)])
}
