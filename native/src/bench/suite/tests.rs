use std::collections::BTreeSet;

use serde_json::json;

use super::*;
use crate::results::{Run, Scale};

fn own(text: &str) -> Result<Plan> {
    plan_of(text, "own", "own.toml", None, &Choices::default())
}

fn built_in(name: &str, scale: Scale) -> Plan {
    plan(name, &Choices { scale: Some(scale), ..Choices::default() }).unwrap()
}

fn runs<'a>(plan: &'a Plan, stream: &'a str, row: &'a str) -> Vec<&'a Run> {
    plan.runs.iter().filter(|run| run.stream == stream && run.row == row).collect()
}

#[test]
fn lists_multiply_out_and_a_setting_goes_to_the_methods_that_have_it() {
    let plan = own(r#"
        data = ["cifar10", "cifar100"]
        shifts = [["fog:1", "snow:1"], ["fog:5"]]
        methods = ["norm", "tent", "uitta"]
        seeds = [3, 4]
        orders = 2
        settings = { lr = [1e-4, 0.1], k = 2 }
    "#)
    .unwrap();
    let streams: Vec<&str> = plan.streams.iter().map(|stream| stream.name.as_str()).collect();
    assert_eq!(
        streams,
        ["cifar10, fog:1 snow:1", "cifar10, fog:5", "cifar100, fog:1 snow:1", "cifar100, fog:5"]
    );
    let rows: Vec<&str> = plan.rows.iter().map(|row| row.name.as_str()).collect();
    assert_eq!(
        rows,
        ["Source", "Norm", "Tent, lr = 1e-4", "Tent, lr = 0.1", "UiTTA, lr = 1e-4", "UiTTA, lr = 0.1"]
    );
    assert_eq!(BTreeSet::from_iter(plan.runs.iter().map(Run::slot)).len(), 4 * 6 * 2 * 2);
    let settings = |row| json!(runs(&plan, "cifar10, fog:5", row)[0].config.settings);
    assert_eq!(settings("Norm"), json!({}));
    assert_eq!(settings("UiTTA, lr = 0.1"), json!({ "lr": 0.1, "k": 2 }));
}

#[test]
fn a_mistake_is_refused_with_its_line_and_its_fix() {
    for (text, wanted) in [
        ("data = 'a'\nmethods = ['tnet']", "line 2: `method`: unknown method `tnet`. Did you mean `tent`?"),
        ("data = 'a'\nmethod = 'tent'\nlimt = 3", "line 3: unknown key `limt`. Did you mean `limit`?"),
        (
            "data = 'a'\nmethod = 'tent'\nlr = 3",
            "line 3: `lr` is a method's setting; write it as settings.lr",
        ),
        ("data = 'a'\nmethod = 'tent'\nsettings.k = 3", "line 3: unknown setting `k`"),
        ("data = 'a'\nmethod = 'tent'\nlimit = -1", "line 3: `limit`: invalid value"),
        ("data = 'a'\nmethod = 'tent'\nseeds = []", "line 3: `seeds`: the list is empty"),
        ("data = 'a'\nmethod = 'tent'\nseeds = [1, 1]", "has a value twice"),
        ("data = 'a'\nmethod = 'tent'\norders = ['file']", "the order inside a domain is `order`"),
        ("data = 'a'\nmethod = 'uitta'\nuser = 'terminal'", "nobody is at the terminal"),
        ("data = 'a'\n[[row]]\nmethod = 'tent'\nlimit = 3", "line 4: `limit` does not belong here"),
        ("data = 'a'\n[[row]]\nmethod = 'tent'\nonly = 'b'", "line 4: unknown stream, tag or method `b`"),
        ("data = 'a'\nrow = [{ method = 'tent' }, { method = 'tent' }]", "two rows are called `Tent`"),
        ("data = 'a'\nmethod = 'tent'\non.tent.limit = 3", "all rows meet the same samples"),
        ("method = 'tent'\n[[stream]]\nlike = 'C11'", "line 3: unknown stream `C11`"),
        ("method = 'tent'", "no data is named"),
        ("data = 'a'", "no method is named"),
        ("data = 'a\nmethod = 'tent'", "own.toml, line 1"),
        ("format = 2", "upgrade driftwise"),
    ] {
        let found = format!("{:#}", own(text).err().unwrap_or_else(|| panic!("{text} was taken")));
        assert!(found.contains(wanted), "{text}: {found}");
    }
}

#[test]
fn every_published_figure_has_its_row_and_its_column() {
    for (name, _) in BUILT_IN {
        let plan = built_in(name, Scale::Full);
        let Some(published) = &plan.published else { continue };
        let run = &plan.runs[0].config;
        let domains = if run.rounds > 1 { run.rounds } else { run.shifts.len() };
        let lengths = if plan.streams.len() > 1 { [plan.streams.len(); 2] } else { [1, domains + 1] };
        for (row, values) in published.scores.iter().chain(&published.asked).chain(&published.seconds) {
            assert!(plan.rows.iter().any(|own| own.name == *row), "{name}: {row}");
            assert!(lengths.contains(&values.len()), "{name}: {row}");
        }
    }
}

#[test]
fn the_full_scale_has_the_papers_settings() {
    let plan = built_in("uitta-constant", Scale::Full);
    let setting = |stream, row, name| runs(&plan, stream, row)[0].config.settings.get(name).cloned();
    assert_eq!(setting("C10-C", "UiTTA, middle K", "k"), Some(json!(3)));
    assert_eq!(setting("NER", "UiTTA, middle K", "k"), Some(json!(2)));
    assert_eq!(setting("MLQA", "Tent", "steps"), Some(json!(3)));
    assert_eq!((setting("IN-C", "Tent", "steps"), setting("C10-C", "Tent", "steps")), (Some(json!(5)), None));
    let alphas = |row| {
        runs(&plan, "MRQA", row).iter().map(|run| json!(run.config.settings.get("alpha"))).collect::<Vec<_>>()
    };
    assert_eq!(json!(alphas("OAL")), json!([null, null, null, 0.3, 0.3, 0.3]));
    assert_eq!(json!(alphas("Full, OAL")), json!([0, 0, 0, 0, 0, 0]));
    assert!(runs(&plan, "XQuAD", "PL").iter().all(|run| run.train.is_some() && run.config.model.is_none()));
}

#[test]
fn the_small_scale_trains_nothing_and_needs_no_corrupted_set() {
    for (name, _) in BUILT_IN {
        for run in built_in(name, Scale::Small).runs {
            assert!(run.train.is_none() && run.config.limit.is_some(), "{name}: {}", run.title());
            assert!(!run.config.data.as_deref().unwrap().ends_with("-c"), "{name}: {}", run.title());
        }
    }
}

#[test]
fn a_suite_past_a_limit_is_refused_by_its_name() {
    let list = |count: usize| format!("{:?}", Vec::from_iter(1..=count));
    let deep = format!("{}small = {{", "small.".repeat(40)).repeat(40) + "limit = 1" + &"}".repeat(40);
    for (more, wanted) in [
        (deep, "own.toml, line 3: this is nested over 16 deep"),
        (format!("batch = {}", list(1001)), "own.toml, line 3: `batch`: the list has over 1000 values"),
        (format!("limit = {0}\nrounds = {0}", list(1000)), "own.toml: the suite has over 10000 runs"),
        (format!("batch = {0}\nsettings.steps = {0}", list(101)), "own.toml: the suite has over 10000 runs"),
        ("seeds = 1000\norders = 6".into(), "own.toml: the suite has over 10000 runs"),
    ] {
        let found = own(&format!("data = 'a'\nmethod = 'tent'\n{more}")).err().unwrap().to_string();
        assert!(found.starts_with(wanted), "{found}");
    }
    assert_eq!(own("data = 'a'\nmethod = 'tent'\nseeds = 1000\norders = 5").unwrap().runs.len(), 10_000);
}
