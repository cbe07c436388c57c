//! Models load as their own libraries load them, or are refused by name. `reference/loading.py` has what those predict.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const PHOTO: &str = "--method source --data {fixtures}/loading";

fn expected() -> Value {
    serde_json::from_slice(&fs::read(fixture("loading/expected.json")).unwrap()).unwrap()
}

fn edit(work: &Work, name: &str, key: &str, value: Value) {
    let mut json: Value =
        fs::read(work.path(name)).map_or(json!({}), |bytes| serde_json::from_slice(&bytes).unwrap());
    json[key] = value;
    write(work.path(name), json.to_string().as_bytes());
}

#[test]
fn a_tokenizers_settings_give_auto_tokenizers_tokens() {
    let expected = expected();
    let texts: String = expected["texts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|text| format!("{}\n", json!({ "text": text })))
        .collect();
    for case in expected["tokenizers"].as_array().unwrap() {
        let (work, files) = (Work::with(&[("a.jsonl", &texts)]), case["files"].as_object().unwrap());
        work.copy(case["model"].as_str().unwrap(), "model");
        if files.keys().any(|name| name.starts_with("vocab")) {
            fs::remove_file(work.path("model/tokenizer.json")).unwrap();
        }
        for (name, content) in files {
            write(work.path("model").join(name), content.as_str().unwrap().as_bytes());
        }
        // These vocabularies are not all in lower case, where `AutoTokenizer` lower-cases unless it is told otherwise.
        if !files["tokenizer_config.json"].as_str().unwrap().contains("do_lower_case") {
            edit(&work, "model/tokenizer_config.json", "do_lower_case", json!(true));
        }
        let found = probabilities_of("--model model --method source --data a.jsonl", &work.0);
        assert!(
            largest_difference(&found, &numbers(&case["probabilities"])) < 1e-5,
            "{}",
            files["tokenizer_config.json"]
        );
    }
}

#[test]
fn a_cased_vocabulary_with_no_settings_is_not_lower_cased_and_says_so() {
    let work = Work::with(&[("a.txt", "Zed\nzed\n")]);
    work.copy("tiny-distilbert", "base");
    work.ok("train full --device cpu --data starter-comments --limit 4 --epochs 1 --base base --out model");
    let words = fs::read_to_string(work.path("base/vocab.txt")).unwrap();
    write(
        work.path("model/vocab.txt"),
        format!("{}\nZed\n", words.trim_end().rsplit_once('\n').unwrap().0).as_bytes(),
    );
    fs::remove_file(work.path("model/tokenizer.json")).unwrap();
    assert!(work.run("--model model --data a.txt")["notes"].to_string().contains("was not lower-cased"));
    let found = probabilities_of("--model model --method source --data a.txt", &work.0);
    assert_ne!(found[..2], found[2..]);
}

#[test]
fn vit_adapters_and_cifar_checkpoints_predict_as_in_their_own_code() {
    for (name, flags) in [
        ("vit-lora", "24.png --model loading/vit-lora"),
        ("vit-body-lora", "24.png --model loading/vit-body-lora"),
        ("kuangliu", "32.png --model loading/kuangliu.safetensors"),
        ("huyvnphan", "32.png --model loading/huyvnphan.safetensors --max-pool true"),
    ] {
        let work = Work::with(&[]);
        let save = format!("{PHOTO}/{flags} --save {}", work.path("run").display());
        let (found, expected) = (probabilities_of(&save, fixture("")), numbers(&expected()["images"][name]));
        assert!(largest_difference(&found, &expected) < 1e-4, "{name}");
        stdout_of(
            driftwise("export")
                .arg(work.path("run"))
                .arg("--out")
                .arg(work.path("out"))
                .current_dir(fixture("")),
        );
        let exported = probabilities_of(&format!("{PHOTO}/{} --model out", &flags[..6]), &work.0);
        assert!(largest_difference(&exported, &expected) < 1e-4, "{name}");
    }
}

#[test]
fn a_guessed_preprocessing_is_noted_and_flags_give_the_right_one() {
    let work = Work::with(&[]);
    work.copy("saved/vit", "stated");
    work.copy("saved/vit", "bare");
    edit(&work, "stated/preprocessor_config.json", "image_mean", json!([0.1, 0.2, 0.3]));
    fs::remove_file(work.path("bare/preprocessor_config.json")).unwrap();
    let notes = |model: &str| work.run(&format!("{PHOTO}/24.png --model {model}"))["notes"].to_string();
    let given = "bare --mean 0.1,0.2,0.3 --std 0.5";
    assert!(notes("bare").contains("no preprocessor_config.json") && !notes(given).contains("guessed"));
    let read = |model: &str| probabilities_of(&format!("{PHOTO}/24.png --model {model}"), &work.0);
    assert!(read(given) == read("stated") && read(given) != read("bare"));
    work.refuses("run --model stated --mean 0 --std 1", "its own files state");
}

#[test]
fn what_would_load_wrongly_is_refused_by_name() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    let work =
        Work::with(&[("page.pt", "<!DOCTYPE html><p>Too large to scan"), ("pointer.safetensors", pointer)]);
    work.copy("encoders/bert-classification", "japanese");
    edit(&work, "japanese/tokenizer_config.json", "tokenizer_class", json!("BertJapaneseTokenizer"));
    work.copy("saved/lora", "lora");
    for start in ["pissa", "pissa_niter_4", "olora", "corda", "loftq"] {
        edit(&work, "lora/adapter_config.json", "init_lora_weights", json!(start));
        work.refuses("run --model lora", &format!("init_lora_weights \"{start}\""));
    }
    for (model, expected) in [
        ("japanese", "BertJapaneseTokenizer"),
        ("page.pt", "a web page"),
        ("pointer.safetensors", "a Git LFS pointer"),
        ("{fixtures}/loading/huyvnphan.safetensors", "give --max-pool true"),
    ] {
        work.refuses(&format!("run --model {model}"), expected);
    }
}
