//! A run's set-up, and its three forms: a link, an engine config and a command line.

use driftwise_protocol::{
    Config, Manifest, MethodChoice, MethodInfo, Modality, Settings, ShiftInfo, StreamInfo, Task, User,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use web_sys::UrlSearchParams;

const LINK_FORMAT: &str = "1";
/// The rival that is the chosen method itself, left without answers.
pub const UNANSWERED: &str = "unanswered";
/// The site's streams go round for far longer than anyone watches.
const ROUNDS: usize = 10_000;
/// Batches in a domain, where several take turns.
const BATCHES_A_DOMAIN: usize = 40;
pub const MAX_BATCH: usize = 256;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The site's stream. With `own`, only its model is used.
    pub data: String,
    /// Whether the samples are the visitor's files.
    pub own: bool,
    pub shifts: Vec<String>,
    /// With every setting written out, so that a link outlives a change of defaults.
    pub method: MethodChoice,
    pub rival: String,
    pub user: User,
    pub batch: usize,
    pub seed: u64,
}

/// The methods for a stream, less those whose graphs of all a text model's weights would not fit in a tab.
pub fn offered<'a>(
    manifest: &'a Manifest,
    stream: &StreamInfo,
) -> impl Iterator<Item = &'a MethodInfo> + use<'a> {
    let (modality, task) = (stream.modality, stream.task);
    let is_too_large = move |name: &str| modality == Modality::Text && matches!(name, "bitta" | "simatta");
    let fits =
        move |method: &&MethodInfo| method.modalities.contains(&modality) && method.tasks.contains(&task);
    manifest.catalog.methods.iter().filter(fits).filter(move |method| !is_too_large(&method.name))
}

/// The shifts for a stream. Only the site's own texts come with translations.
pub fn shifts<'a>(
    manifest: &'a Manifest,
    stream: &StreamInfo,
    own: bool,
) -> impl Iterator<Item = &'a ShiftInfo> + use<'a> {
    let (modality, has_translations) = (stream.modality, stream.round_trips.is_some() && !own);
    manifest
        .catalog
        .shifts
        .iter()
        .filter(move |shift| shift.modality == modality && (has_translations || !shift.needs_translations))
}

/// A method's defaults, changed where a visitor's 30 answers and small batches call for it.
pub fn preset(manifest: &Manifest, name: &str, stream: &StreamInfo) -> MethodChoice {
    let modality = stream.modality;
    let changes = match (name, modality) {
        // A turned image passes for one class, so being wary would hold the answers back.
        ("thrift", Modality::Image) => json!({
            "params": "head", "lr": 0.02, "steps": 50, "k": 10, "budget": 0.1, "guard": 0.05, "replay": 256,
            "doubt": 0.0, "trust": 0.0, "views": 1, "mirror": false, "lag": 0.0, "wary": false,
        }),
        ("thrift", Modality::Text) => json!({ "params": "head", "lr": 0.0001, "steps": 10, "budget": 0.25 }),
        // Replaying whole passages would take seconds a step.
        ("uitta" | "oal", _) if stream.task == Task::Answering => json!({
            "params": "norm", "lr": 0.0003, "steps": 1, "k": 3, "warmup": 4,
        }),
        ("uitta" | "oal", _) if stream.task == Task::Tagging => json!({
            "params": "head", "lr": 0.001, "steps": 5, "k": 4, "warmup": 8, "budget": 0.25, "spend": true, "replay": 64,
        }),
        ("uitta" | "oal", Modality::Image) => json!({
            "params": "head", "lr": 0.01, "steps": 10, "k": 10, "warmup": 16,
            "budget": 0.25, "spend": true, "replay": 256, "stored_stats": 0.1,
        }),
        ("uitta" | "oal", Modality::Text) => json!({
            "params": "head", "lr": 0.0001, "steps": 3, "warmup": 16,
            "budget": 0.25, "spend": true, "replay": 256,
        }),
        ("eata", Modality::Text) => json!({ "clean_samples": 16 }),
        // Any that a method lacks are passed over. These keep its start quick and its memory flat.
        _ => json!({ "stored_stats": 0.1, "clean_samples": 256, "anchors": 128 }),
    };
    let described = manifest.catalog.method(name).into_iter().flat_map(|method| &method.settings);
    let settings = described.filter_map(|setting| {
        let default = setting.default_for(modality)?;
        Some((setting.name.clone(), changes.get(&setting.name).unwrap_or(default).clone()))
    });
    MethodChoice { name: name.to_owned(), settings: settings.collect() }
}

impl Setup {
    /// Where a stream opens. Its shift is one that answers can mend and batch statistics can't.
    pub fn usual(manifest: &Manifest, stream: &StreamInfo) -> Self {
        let (method, shift, batch) = match (stream.modality, stream.task) {
            (Modality::Image, _) => ("thrift", "rotate:5", 16),
            (_, Task::Classification) => ("thrift", "keyboard:3", 4),
            (_, Task::Tagging) => ("uitta", "ocr:2", 4),
            (_, Task::Answering) => ("uitta", "keyboard:2", 1),
        };
        Self {
            data: stream.data.clone(),
            own: false,
            shifts: vec![shift.to_owned()],
            method: preset(manifest, method, stream),
            rival: UNANSWERED.to_owned(),
            user: User::Person,
            batch,
            seed: 0,
        }
    }

    /// A visitor's files may be very few: too few to ration questions over, or to take statistics from.
    pub fn for_own_files(manifest: &Manifest, stream: &StreamInfo) -> Self {
        let mut setup = Self { own: true, shifts: vec!["clean".to_owned()], ..Self::usual(manifest, stream) };
        for (name, value) in [("budget", 1.0), ("stored_stats", 0.9)] {
            setup.method.settings.entry(name.to_owned()).and_modify(|usual| *usual = json!(value));
        }
        setup
    }

    /// A config's method on the stream of its model, and under its shifts if the site has them.
    pub fn like(manifest: &Manifest, config: &Config) -> Result<Self, String> {
        let model = config.model.as_deref().unwrap_or_default();
        let fitting = || manifest.streams.iter().filter(|stream| stream.model == model);
        let stream = fitting().find(|stream| Some(&stream.data) == config.data.as_ref()).or(fitting().next());
        let stream = stream.ok_or_else(|| format!("its model, {model}, is not one of this site's"))?;
        let settings: String =
            config.settings.iter().map(|(name, value)| format!("&set.{name}={}", plain(value))).collect();
        let query =
            format!("data={}&method={}{settings}", stream.data, config.method.as_deref().unwrap_or_default());
        Self::from_query(manifest, &format!("{query}&shift={}", config.shifts.join(",")))
            .or_else(|_| Self::from_query(manifest, &query))
    }

    pub fn stream<'a>(&self, manifest: &'a Manifest) -> &'a StreamInfo {
        manifest.stream(&self.data).unwrap_or(&manifest.streams[0])
    }

    pub fn asks(&self, manifest: &Manifest) -> bool {
        self.learns_from_answers(manifest) || self.is_guarded()
    }

    pub fn learns_from_answers(&self, manifest: &Manifest) -> bool {
        manifest.catalog.method(&self.method.name).is_some_and(|method| method.asks)
    }

    pub fn is_guarded(&self) -> bool {
        self.method.settings.get("guard").and_then(Value::as_f64).is_some_and(|share| share > 0.0)
    }

    pub fn rival(&self, manifest: &Manifest) -> MethodChoice {
        match self.rival.as_str() {
            UNANSWERED => self.method.clone(),
            name => preset(manifest, name, self.stream(manifest)),
        }
    }

    pub fn config(&self, manifest: &Manifest) -> Config {
        let stream = self.stream(manifest);
        let mut config = Config::default();
        config.model = Some(stream.model.clone());
        config.method = Some(self.method.name.clone());
        config.settings = self.method.settings.clone();
        config.shifts = self.shifts.clone();
        config.batch = Some(self.batch);
        config.seed = self.seed;
        config.user = self.user;
        if self.own {
            config.data = Some("YOUR_FILE".to_owned());
        } else {
            (config.data, config.split) = (Some(stream.data.clone()), stream.split.clone());
            config.limit = Some(BATCHES_A_DOMAIN * self.batch);
            config.rounds = ROUNDS;
        }
        config
    }

    /// The same set-up for `driftwise run`, for about one pass over the slice. Every word in it
    /// was checked against the manifest, so none needs quoting.
    pub fn command(&self, manifest: &Manifest) -> String {
        let mut config = self.config(manifest);
        if self.stream(manifest).slice.is_none() {
            (config.data, config.model) = (Some("YOUR_DATA".to_owned()), Some("YOUR_MODEL".to_owned()));
        }
        let rounds =
            config.limit.map(|limit| (self.stream(manifest).samples / (limit * self.shifts.len())).max(1));
        let mut flags = vec![
            ("data", config.data),
            ("split", config.split),
            ("domains", self.stream(manifest).domain.clone()),
            ("model", config.model),
            ("method", config.method),
        ];
        flags.extend(
            self.method
                .settings
                .iter()
                .map(|(name, value)| ("set", Some(format!("{name}={}", plain(value))))),
        );
        flags.extend([
            ("shift", Some(self.shifts.join(","))),
            ("batch", Some(self.batch.to_string())),
            ("limit", config.limit.map(|limit| limit.to_string())),
            ("rounds", rounds.map(|rounds| rounds.to_string())),
            ("seed", Some(self.seed.to_string())),
            ("user", Some(self.user.to_string())),
        ]);
        let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", value?)));
        format!("driftwise run{}", flags.collect::<String>())
    }

    pub fn query(&self) -> String {
        let settings =
            self.method.settings.iter().map(|(name, value)| format!("&set.{name}={}", plain(value)));
        format!(
            "v={LINK_FORMAT}&data={}{}&shift={}&method={}&rival={}&user={}&batch={}&seed={}{}",
            self.data,
            if self.own { "&own=1" } else { "" },
            self.shifts.join(","),
            self.method.name,
            self.rival,
            if self.user == User::Person { "you".to_owned() } else { self.user.to_string() },
            self.batch,
            self.seed,
            settings.collect::<String>(),
        )
    }

    /// What a link leaves out is as usual. What it gets wrong is named in the error.
    pub fn from_query(manifest: &Manifest, query: &str) -> Result<Self, String> {
        let link = UrlSearchParams::new_with_str(query).map_err(driftwise_app::describe)?;
        if link.get("v").is_some_and(|format| format != LINK_FORMAT) {
            return Err("it was made by a later version of this page".to_owned());
        }
        let stream = field(&link, "data", |name| manifest.stream(name))?.unwrap_or(manifest.opening());
        let usual = Self::usual(manifest, stream);
        let method_named = |name: &str| offered(manifest, stream).find(|method| method.name == name);
        let shift = |spec: &str| {
            let (name, level) = spec.split_once(':').unwrap_or((spec, "5"));
            let known = shifts(manifest, stream, link.has("own")).any(|shift| shift.name == name);
            (known && matches!(level, "1" | "2" | "3" | "4" | "5"))
                .then(|| format!("{name}:{level}"))
                .or((spec == "clean").then(|| spec.to_owned()))
        };

        let name = field(&link, "method", method_named)?.map_or(&usual.method.name, |method| &method.name);
        let mut settings: Settings = preset(manifest, name, stream).settings;
        for setting in method_named(name).into_iter().flat_map(|method| &method.settings) {
            let given = field(&link, &format!("set.{}", setting.name), |text| {
                setting.default_for(stream.modality).and(setting.range.accept(&text.into()))
            })?;
            settings.extend(given.map(|value| (setting.name.clone(), value)));
        }
        let method = MethodChoice { name: name.clone(), settings };
        let rival = field(&link, "rival", |name| {
            (name == UNANSWERED || method_named(name).is_some()).then(|| name.to_owned())
        })?;
        let setup = Self {
            own: link.has("own"),
            shifts: field(&link, "shift", |specs| specs.split(',').map(shift).collect())?
                .unwrap_or(usual.shifts),
            method,
            rival: rival.unwrap_or(usual.rival),
            user: field(&link, "user", |user| user.parse().ok().or((user == "you").then_some(User::Person)))?
                .unwrap_or(usual.user),
            batch: field(&link, "batch", |size| {
                size.parse().ok().filter(|size| (1..=MAX_BATCH).contains(size))
            })?
            .unwrap_or(usual.batch),
            seed: field(&link, "seed", |seed| seed.parse().ok())?.unwrap_or(usual.seed),
            data: usual.data,
        };
        Ok(setup.with_fitting_rival(manifest))
    }

    /// A method that asks nothing is the same with and without answers, so it needs another rival.
    pub fn with_fitting_rival(mut self, manifest: &Manifest) -> Self {
        if self.rival == self.method.name || self.rival == UNANSWERED {
            let other = if self.method.name == "tent" { "staf" } else { "tent" };
            self.rival = if self.learns_from_answers(manifest) { UNANSWERED } else { other }.to_owned();
        }
        self
    }
}

fn field<T>(
    link: &UrlSearchParams,
    key: &str,
    read: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    link.get(key)
        .map(|text| read(&text).ok_or_else(|| format!("this site can't use “{text}” as its {key}")))
        .transpose()
}

/// A setting's value as a person would type it.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
