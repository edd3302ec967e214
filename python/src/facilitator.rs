//! A facilitator inside the program.

use std::path::PathBuf;
use std::sync::Mutex;

use kqml::facilitator::OnViolation;
use kqml::net::{self, Options};
use pyo3::prelude::*;

use crate::declarations::Declared;
use crate::errors::invalid;
use crate::runtime::{Operation, take};

#[pyclass(frozen, module = "kqmlkit._native")]
pub struct Server {
    server: Mutex<Option<net::Server>>,
    #[pyo3(get)]
    port: u16,
}

#[pymethods]
impl Server {
    #[staticmethod]
    fn bind(
        port: u16,
        log: Option<PathBuf>,
        portable: bool,
        data: Option<PathBuf>,
        declared: &Declared,
        on_violation: &str,
    ) -> PyResult<Operation> {
        let mut options = Options::default();
        options.log = log;
        options.data = data;
        options.facilitator.portable = portable;
        options.facilitator.declarations = declared.0.clone();
        options.facilitator.on_violation = match on_violation {
            "refuse" => OnViolation::Refuse,
            "warn" => OnViolation::Warn,
            _ => return Err(invalid("on_violation is \"refuse\" or \"warn\"")),
        };
        Ok(Operation::new(async move {
            let server = net::Server::bind(&format!("127.0.0.1:{port}"), options).await?;
            Ok(Server { port: server.local_addr().port(), server: Mutex::new(Some(server)) })
        }))
    }

    fn shutdown(&self) -> Operation {
        let server = take(&self.server);
        Operation::new(async {
            if let Some(server) = server {
                server.shutdown().await;
            }
            Ok(())
        })
    }
}
