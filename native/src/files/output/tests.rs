use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::files::note_input;

const TABLE: &str = "text,prediction,confidence,asked\n\"a\nb\",good,0.500000,false\nc,bad,1.000000,true\n";
const LINE: &str =
    "{\"index\":0,\"domain\":\"a\",\"label\":1,\"prediction\":0,\"confidence\":0.5,\"asked\":false}\n";
/// An example file of each kind, and then a user's file.
const FILES: [(Option<Kind>, &str); 8] = [
    (Some(Kind::Snapshot), "DWSNAP\r\n…"),
    (Some(Kind::TrainingState), "DWTRAIN\n…"),
    (Some(Kind::Predictions), TABLE),
    (Some(Kind::Predictions), LINE),
    (Some(Kind::Resnet), r#"........{"__metadata__": {"driftwise": "{\"side\": 8}"}}"#),
    (Some(Kind::Adapter), r#"........{"__metadata__": {"driftwise": "{\"base\": \"a\"}"}}"#),
    (Some(Kind::Report), "# Benchmark report\n"),
    (None, "text,label\nmine,1\n"),
];

#[test]
fn predictions_that_someone_has_worked_on_are_theirs() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (content, is_ours) in [
        (TABLE[..TABLE.len() - 12].to_owned(), true),
        (format!("{LINE}{}", &LINE[..20]), true),
        (TABLE.replace("false", "FALSE"), false),
        (TABLE.replace("0.500000", "0.5"), false),
        (TABLE.replace("asked", "asked,checked"), false),
        (format!("{LINE}{}", LINE.replace('}', ",\"checked\":1}")), false),
        ("{\"index\":0,\"text\":\"mine\"}".to_owned(), false),
    ] {
        fs::write(&file, &content).unwrap();
        assert_eq!(Kind::Predictions.wrote(file.path()), is_ours, "{content}");
    }
}

/// Returns one of four ways to name `folder/name`.
fn alias(folder: &Path, name: &str, route: usize) -> PathBuf {
    let (path, link) = (folder.join(name), folder.join("link"));
    match route {
        0 => return path,
        1 => fs::hard_link(&path, &link).unwrap(),
        2 => symlink(&path, &link).unwrap(),
        _ => return symlink(folder, &link).map(|()| link.join(".").join(name)).unwrap(),
    }
    link
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_file_is_replaced_only_if_it_is_ours_or_given_up_and_never_if_it_is_an_input(
        (own, content) in prop::sample::select(&FILES[..]),
        (kind, _) in prop::sample::select(&FILES[..]),
        route in 0..4usize,
        input in 0..3usize,
        force: bool,
    ) {
        let (folder, kind) = (tempfile::tempdir().unwrap(), kind.unwrap_or(Kind::Copy));
        let path = folder.path().join("file.png");
        fs::write(&path, content).unwrap();
        [None, Some(path.as_path()), Some(folder.path())][input].into_iter().for_each(note_input);
        let named = alias(folder.path(), "file.png", route);
        let claim = Outputs::new(Force { force }).file("--out", &named, kind);
        prop_assert_eq!(fs::read_to_string(&path).unwrap(), content);
        let is_ours = own == Some(kind);
        prop_assert_eq!(claim.is_ok(), if input > 0 { is_ours && kind.is_state() } else { is_ours || force });
        match claim {
            Err(error) => prop_assert_eq!(error.to_string().contains("--force"), input == 0),
            Ok(output) => {
                drop(output.staged().unwrap().commit_with(|_| Err(std::io::Error::other("it fails"))));
                prop_assert_eq!(fs::read_to_string(&named).unwrap(), content);
                output.write(b"new").unwrap();
                prop_assert_eq!(fs::read(&named).unwrap(), b"new");
                prop_assert!(!kind.is_state() || named.metadata().unwrap().permissions().mode() & 0o077 == 0);
            }
        }
    }

    #[test]
    fn a_folder_loses_nothing_but_what_we_wrote_there(
        steps in prop::collection::vec((0..3usize, prop::sample::subsequence(&["a", "b", "c"][..], 1..3)), 1..7),
        is_shared: bool,
    ) {
        let (folder, mut users) = (tempfile::tempdir().unwrap(), std::collections::BTreeSet::new());
        for (who, names) in steps {
            let fill = |place: &Path, content: &str| names.iter().try_for_each(|name| fs::write(place.join(name), content));
            if who == 0 {
                fill(folder.path(), "mine").unwrap();
                users.extend(names);
                continue;
            }
            let (sharing, own) = (if is_shared { Sharing::Shared } else { Sharing::Alone }, names.iter().map(|name| name.to_string()));
            let claim = Outputs::new(Force::default()).folder(folder.path(), "test", own.collect(), sharing);
            prop_assert!(!is_shared || claim.is_ok() == names.iter().all(|name| !users.contains(name)));
            claim.iter().for_each(|claim| claim.write(|place| Ok(fill(place, "ours").map(|()| who == 1)?)).unwrap());
            prop_assert!(users.iter().all(|name| fs::read(folder.path().join(name)).unwrap() == b"mine"));
        }
    }
}
