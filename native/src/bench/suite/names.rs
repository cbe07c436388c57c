//! Names the streams and rows in the tables.

use std::collections::BTreeMap;

use serde_json::Value;

use super::keys::SETTING;

/// A point of the grid, which has one value for each key.
pub type Point = BTreeMap<String, Value>;

/// Fills in each `{key}` of `template`, and appends the other keys of `shown` with their values.
pub fn name(template: &str, point: &Point, shown: &[String]) -> String {
    let (mut name, mut rest) = (template.to_owned(), Vec::new());
    for (key, value) in point {
        let short = key.trim_start_matches(SETTING);
        let hole = format!("{{{short}}}");
        if name.contains(&hole) {
            name = name.replace(&hole, &written(value));
        } else if shown.contains(key) {
            let speaks_for_itself = ["model", "domains", "shifts", "scenario", "order", "user", "preset"];
            let before =
                if speaks_for_itself.contains(&key.as_str()) { String::new() } else { format!("{short} = ") };
            rest.push(format!(", {before}{}", written(value)));
        }
    }
    name + &rest.concat()
}

/// Returns the name that is shared by the rows that differ only in this key.
pub fn name_without(key: &str, template: &str, point: &Point, shown: &[String]) -> String {
    let hole = format!("{{{}}}", key.trim_start_matches(SETTING));
    let parts: Vec<&str> = template.split(", ").filter(|part| !part.contains(&hole)).collect();
    let others: Vec<String> = shown.iter().filter(|other| *other != key).cloned().collect();
    name(&parts.join(", "), point, &others).trim_start_matches(", ").to_owned()
}

fn written(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(word), _) => word.clone(),
        (Value::Array(words), _) => words.iter().map(written).collect::<Vec<_>>().join(" "),
        (_, Some(number)) if number != 0.0 && number.abs() < 0.01 => format!("{number:e}"),
        (_, Some(number)) => number.to_string(),
        _ => value.to_string(),
    }
}
