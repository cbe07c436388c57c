//! Renders the manual's page of results, which comes with the page's files, for the site.

use std::path::PathBuf;

use maud::{PreEscaped, html};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::output::html::document;

/// Leaves every other file as it is.
pub fn rendered((name, bytes): (PathBuf, Vec<u8>)) -> (PathBuf, Vec<u8>) {
    if name.as_os_str() != "results.md" {
        return (name, bytes);
    }
    let body = html! {
        nav { a href="./" { "Back to the live page" } }
        main.manual { (PreEscaped(to_html(&String::from_utf8_lossy(&bytes)))) }
    };
    (name.with_extension("html"), document("Results", body).into_bytes())
}

/// The site has no other page of the manual, so a link to one becomes its text. Plots lie beside the page.
fn to_html(markdown: &str) -> String {
    let all: Vec<Event> = Parser::new_ext(markdown, Options::ENABLE_TABLES).collect();
    // The frame has the title.
    let start = all.iter().position(|event| *event == Event::End(TagEnd::Heading(HeadingLevel::H1)));
    let (mut events, mut is_dropped) = (Vec::new(), false);
    for (place, mut event) in all.iter().cloned().enumerate().skip(start.map_or(0, |title| title + 1)) {
        match &mut event {
            Event::Start(Tag::Link { dest_url, .. }) => is_dropped = !dest_url.starts_with('#'),
            Event::Start(Tag::Image { dest_url, .. }) => *dest_url = dest_url.replace("plots/", "").into(),
            Event::Start(Tag::Heading { id, .. }) => *id = Some(anchor(&all[place + 1..]).into()),
            _ => {}
        }
        if !(is_dropped && matches!(event, Event::Start(Tag::Link { .. }) | Event::End(TagEnd::Link))) {
            events.push(event);
        }
    }
    let mut text = String::new();
    pulldown_cmark::html::push_html(&mut text, events.into_iter());
    text.replace("<table>", r#"<div class="scrolls" tabindex="0"><table>"#)
        .replace("</table>", "</table></div>")
}

/// Returns the name that GitHub gives the heading with which these events start.
fn anchor(events: &[Event]) -> String {
    let inside = events.iter().take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    let words =
        inside.filter_map(
            |event| if let Event::Text(text) | Event::Code(text) = event { Some(text) } else { None },
        );
    let kept = words
        .flat_map(|text| text.chars())
        .filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
