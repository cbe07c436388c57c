//! A set-up as a link's query, and back. All that comes from outside is checked here against the manifest.

use super::{MAX_BATCH, Setup, UNANSWERED, offered, preset, shifts};
use crate::{Config, Manifest, MethodChoice, Settings, User, as_typed};

const LINK_FORMAT: &str = "1";

impl Setup {
    pub fn query(&self) -> String {
        format!(
            "v={LINK_FORMAT}&data={}{}&shift={}&method={}&rival={}&user={}&batch={}&seed={}{}",
            self.data,
            if self.own { "&own=1" } else { "" },
            self.shifts.join(","),
            self.method.name,
            self.baseline,
            if self.user == User::Person { "you".to_owned() } else { self.user.to_string() },
            self.batch,
            self.seed,
            settings_query(&self.method.settings),
        )
    }

    /// What a link leaves out is as usual. What it gets wrong is named in the error.
    pub fn from_query(manifest: &Manifest, query: &str) -> Result<Self, String> {
        let link = Fields::of(query);
        let own = link.get("own").is_some();
        if link.get("v").is_some_and(|format| format != LINK_FORMAT) {
            return Err("it was made by a later version of this page".to_owned());
        }
        let stream = link.read("data", |name| manifest.stream(name))?.unwrap_or(manifest.opening());
        let usual = Self::usual(manifest, stream);
        let method_named = |name: &str| offered(manifest, stream).find(|method| method.name == name);
        let shift = |spec: &str| {
            let (name, level) = spec.split_once(':').unwrap_or((spec, "5"));
            let known = shifts(manifest, stream, own).any(|shift| shift.name == name);
            (known && matches!(level, "1" | "2" | "3" | "4" | "5"))
                .then(|| format!("{name}:{level}"))
                .or((spec == "clean").then(|| spec.to_owned()))
        };

        let name = link.read("method", method_named)?.map_or(&usual.method.name, |method| &method.name);
        let mut settings: Settings = preset(manifest, name, stream).settings;
        for setting in method_named(name).into_iter().flat_map(|method| &method.settings) {
            let given = link.read(&format!("set.{}", setting.name), |text| {
                setting.default_for(stream.modality).and(setting.range.accept(&text.into()))
            })?;
            settings.extend(given.map(|value| (setting.name.clone(), value)));
        }
        let method = MethodChoice { name: name.clone(), settings };
        let baseline = link.read("rival", |name| {
            (name == UNANSWERED || method_named(name).is_some()).then(|| name.to_owned())
        })?;
        let setup = Self {
            own,
            shifts: link
                .read("shift", |specs| specs.split(',').map(shift).collect())?
                .unwrap_or(usual.shifts),
            method,
            baseline: baseline.unwrap_or(usual.baseline),
            user: link
                .read("user", |user| user.parse().ok().or((user == "you").then_some(User::Person)))?
                .unwrap_or(usual.user),
            batch: link
                .read("batch", |size| size.parse().ok().filter(|size| (1..=MAX_BATCH).contains(size)))?
                .unwrap_or(usual.batch),
            seed: link.read("seed", |seed| seed.parse().ok())?.unwrap_or(usual.seed),
            data: usual.data,
        };
        Ok(setup.with_fitting_baseline(manifest))
    }

    /// Returns a config's method on the stream of its model, and under its shifts if the site has them.
    pub fn like(manifest: &Manifest, config: &Config) -> Result<Self, String> {
        let model = config.model.as_deref().unwrap_or_default();
        let fitting = || manifest.streams.iter().filter(|stream| stream.model == model);
        let stream = fitting().find(|stream| Some(&stream.data) == config.data.as_ref()).or(fitting().next());
        let stream = stream.ok_or_else(|| format!("its model, {model}, is not one of this site's"))?;
        let settings = settings_query(&config.settings);
        let query =
            format!("data={}&method={}{settings}", stream.name, config.method.as_deref().unwrap_or_default());
        Self::from_query(manifest, &format!("{query}&shift={}", config.shifts.join(",")))
            .or_else(|_| Self::from_query(manifest, &query))
    }
}

fn settings_query(settings: &Settings) -> String {
    settings.iter().map(|(name, value)| format!("&set.{name}={}", as_typed(value))).collect()
}

struct Fields(Vec<(String, String)>);

impl Fields {
    fn of(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// Of a key that is given twice, the first counts.
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == key).map(|(_, text)| text.as_str())
    }

    fn read<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, String> {
        self.get(key)
            .map(|text| parse(text).ok_or_else(|| format!("this site can't use “{text}” as its {key}")))
            .transpose()
    }
}
