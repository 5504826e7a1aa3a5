//! Reading a server's metrics through the parser of Prometheus's Python client.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use ureq::http::Request;

use crate::process::Process;

const PARSE: &str = r#"
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
all = {}
for family in parse(sys.stdin.read()):
    assert family.type != "unknown" and family.documentation, family.name
    for sample in family.samples:
        key = " ".join([sample.name.removeprefix("worldkeep_"), *sample.labels.values()])
        assert key not in all, key
        all[key] = sample.value
print(json.dumps(all))
"#;

/// The status and the body.
pub fn get(server: &Process, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
    let request = Request::get(server.addresses.http.clone() + path);
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build();
    let mut response = config.new_agent().run(request.body(()).unwrap()).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

/// Each sample, under its name and the values of its labels, such as `calls_total bank`.
pub fn scrape(server: &Process) -> BTreeMap<String, f64> {
    let (status, text) = get(server, "/metrics", &[]);
    assert_eq!(status, 200, "{text}");
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-c", PARSE]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn().unwrap();
    python.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    serde_json::from_slice(&python.wait_with_output().unwrap().stdout).expect("the text parses")
}
