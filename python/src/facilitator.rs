//! A facilitator inside the program.

use std::path::PathBuf;
use std::sync::Mutex;

use kqml::net::{self, Options};
use pyo3::prelude::*;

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
    fn bind(port: u16, log: Option<PathBuf>, portable: bool, data: Option<PathBuf>) -> Operation {
        let mut options = Options::default();
        options.log = log;
        options.data = data;
        options.facilitator.portable = portable;
        Operation::new(async move {
            let server = net::Server::bind(&format!("127.0.0.1:{port}"), options).await?;
            Ok(Server { port: server.local_addr().port(), server: Mutex::new(Some(server)) })
        })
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
