//! `driftwise serve`, as a client on loopback sees it.

mod answers;
mod guards;
mod labels;
mod restarts;
mod review;
#[cfg(unix)]
mod storage;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const ASKING: &str = "--set budget=1 --set guard=0 --set lr=0.01 --set balance=never --set respell=false";

struct Server {
    child: Child,
    client: Client,
    greeting: String,
}

#[derive(Clone)]
struct Client {
    address: String,
    agent: ureq::Agent,
}

impl Server {
    fn start(folder: &Path, flags: &str) -> Self {
        Self::of(driftwise(&format!("serve --port 0 --device cpu {flags}")).current_dir(folder))
    }

    fn of(serve: &mut std::process::Command) -> Self {
        let mut child = serve.env_remove("DRIFTWISE_TOKEN").stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().expect("it starts").unwrap();
        let address = line.split('/').nth(2).unwrap().to_owned();
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Self { child, client: Client { address, agent }, greeting: line }
    }

    #[cfg(unix)]
    fn stop(mut self) {
        stdout_of(std::process::Command::new("sh").arg("-c").arg(format!("kill {}", self.child.id())));
        assert!(self.child.wait().unwrap().success());
    }

    /// It asks about every input.
    fn asking(folder: &Path) -> Self {
        Self::start(folder, &format!("--model {TINY_TEXT} {ASKING}"))
    }
}

/// As `kill -9` does.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Client {
    /// A POST if it has a body.
    fn send(
        &self,
        route: &str,
        headers: &[(&str, &str)],
        body: Option<&[u8]>,
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let request = ureq::http::Request::builder().uri(format!("http://{}{route}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = match body {
            Some(body) => self.agent.run(request.method("POST").body(body)?),
            None => self.agent.run(request.body(())?),
        }?;
        Ok((response.status().as_u16(), response.body_mut().read_to_vec()?))
    }

    fn try_post(&self, route: &str, body: Value) -> Result<(u16, Value), ureq::Error> {
        let (status, body) = self.send(route, &[], Some(body.to_string().as_bytes()))?;
        Ok((status, serde_json::from_slice(&body).unwrap()))
    }

    fn post(&self, route: &str, body: Value) -> Value {
        let (status, body) = self.try_post(route, body).unwrap();
        assert_eq!(status, 200, "{body}");
        body
    }

    fn get(&self, route: &str) -> Value {
        serde_json::from_slice(&self.send(route, &[], None).unwrap().1).unwrap()
    }

    fn delete(&self, route: &str) -> u16 {
        self.agent.delete(format!("http://{}{route}", self.address)).call().unwrap().status().as_u16()
    }

    fn predict(&self, text: &str) -> Value {
        self.post("/v1/predict", json!({ "text": text }))["predictions"][0].take()
    }

    /// The status, once every stored answer is learned from.
    fn settled(&self) -> Value {
        loop {
            let status = self.get("/v1/status");
            let count = |key: &str| status[key].as_u64().unwrap();
            if count("answers") == count("answers_learned") + count("answers_missed") {
                return status;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Says so many times that this text is of this class, and gives that class's probability afterwards.
    fn teach(&self, text: &str, class: usize, times: usize) -> f64 {
        for prediction in
            self.post("/v1/predict", json!({ "texts": vec![text; times] }))["predictions"].as_array().unwrap()
        {
            self.post("/v1/feedback", json!({ "id": prediction["id"], "label": class }));
        }
        self.settled();
        self.predict(text)["probabilities"][class].as_f64().unwrap()
    }
}
