//! The signatures of `kqml::net` in release 0.1. This file is never edited.

use kqml::bus::{Deadline, Failure, Round};
use kqml::facilitator::{Facilitator, Settings};
use kqml::filter::Filter;
use kqml::knowledge::KnowledgeBase;
use kqml::message::{Level, Message};
use kqml::net::{
    Agent, AgentBuilder, Answers, Error, HandlerResult, Identity, Options, Server, Trust,
};
use kqml::syntax::{ExprBuf, InvalidWord, Limits, Name, Performative};
use std::fmt::{Debug, Display};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

mod blocking_agent_type {
    use super::*;

    implements!(kqml::net::blocking::Agent: Send + Sync + Unpin + Clone + Debug);
    fn connect(address: &str, name: &str) -> Result<kqml::net::blocking::Agent, Error> {
        kqml::net::blocking::Agent::connect(address, name)
    }
    fn connect_with(
        builder: AgentBuilder,
        address: &str,
    ) -> Result<kqml::net::blocking::Agent, Error> {
        kqml::net::blocking::Agent::connect_with(builder, address)
    }
    fn send(this: &kqml::net::blocking::Agent, message: Performative) -> Result<(), Error> {
        kqml::net::blocking::Agent::send(this, message)
    }
    fn send_confirmed(
        this: &kqml::net::blocking::Agent,
        message: Performative,
    ) -> Result<(), Error> {
        kqml::net::blocking::Agent::send_confirmed(this, message)
    }
    fn tell(
        this: &kqml::net::blocking::Agent,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
    ) -> Result<(), Error> {
        kqml::net::blocking::Agent::tell(this, receiver, content)
    }
    fn reply(
        this: &kqml::net::blocking::Agent,
        question: &Message,
        content: impl Into<ExprBuf>,
    ) -> Result<(), Error> {
        kqml::net::blocking::Agent::reply(this, question, content)
    }
    fn decline(this: &kqml::net::blocking::Agent, question: &Message) -> Result<(), Error> {
        kqml::net::blocking::Agent::decline(this, question)
    }
    fn ask(
        this: &kqml::net::blocking::Agent,
        question: Performative,
    ) -> Result<kqml::net::blocking::Answers, Error> {
        kqml::net::blocking::Agent::ask(this, question)
    }
    fn ask_one(
        this: &kqml::net::blocking::Agent,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, Error> {
        kqml::net::blocking::Agent::ask_one(this, receiver, content, deadline)
    }
    fn ask_all(
        this: &kqml::net::blocking::Agent,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<kqml::net::blocking::Answers, Error> {
        kqml::net::blocking::Agent::ask_all(this, receiver, content, deadline)
    }
    fn on(
        this: &kqml::net::blocking::Agent,
        filter: Filter,
        handler: impl Fn(&kqml::net::blocking::Agent, Message) -> HandlerResult + Send + Sync + 'static,
    ) {
        kqml::net::blocking::Agent::on(this, filter, handler)
    }
    fn subscribe(
        this: &kqml::net::blocking::Agent,
        filter: &str,
        handler: impl Fn(&kqml::net::blocking::Agent, Message) -> HandlerResult + Send + Sync + 'static,
    ) -> Result<(), Error> {
        kqml::net::blocking::Agent::subscribe(this, filter, handler)
    }
    fn advertise(
        this: &kqml::net::blocking::Agent,
        offer: Performative,
        handler: impl Fn(&kqml::net::blocking::Agent, Message) -> HandlerResult + Send + Sync + 'static,
    ) -> Result<(), Error> {
        kqml::net::blocking::Agent::advertise(this, offer, handler)
    }
    fn close(this: &kqml::net::blocking::Agent) {
        kqml::net::blocking::Agent::close(this)
    }
    fn closed(this: &kqml::net::blocking::Agent) {
        kqml::net::blocking::Agent::closed(this)
    }
}

mod blocking_answers_type {
    use super::*;

    implements!(
        kqml::net::blocking::Answers: Send + Sync + Unpin + Debug + Iterator<Item =
            Result<Message, Error>>
    );
    fn finish(this: &mut kqml::net::blocking::Answers) -> Result<Round, Error> {
        kqml::net::blocking::Answers::finish(this)
    }
    fn last_message(this: &kqml::net::blocking::Answers) -> Option<&Message> {
        kqml::net::blocking::Answers::last_message(this)
    }
}

mod agent_type {
    use super::*;

    implements!(Agent: Send + Sync + Unpin + Clone + Debug);
    async fn connect(address: &str, name: &str) -> Result<Agent, Error> {
        Agent::connect(address, name).await
    }
    fn builder() -> AgentBuilder {
        Agent::builder()
    }
    async fn send(this: &Agent, message: Performative) -> Result<(), Error> {
        Agent::send(this, message).await
    }
    async fn send_confirmed(this: &Agent, message: Performative) -> Result<(), Error> {
        Agent::send_confirmed(this, message).await
    }
    async fn tell(
        this: &Agent,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
    ) -> Result<(), Error> {
        Agent::tell(this, receiver, content).await
    }
    async fn reply(
        this: &Agent,
        question: &Message,
        content: impl Into<ExprBuf>,
    ) -> Result<(), Error> {
        Agent::reply(this, question, content).await
    }
    async fn decline(this: &Agent, question: &Message) -> Result<(), Error> {
        Agent::decline(this, question).await
    }
    async fn ask(this: &Agent, question: Performative) -> Result<Answers, Error> {
        Agent::ask(this, question).await
    }
    async fn ask_one(
        this: &Agent,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, Error> {
        Agent::ask_one(this, receiver, content, deadline).await
    }
    async fn ask_all(
        this: &Agent,
        receiver: Option<&str>,
        content: impl Into<ExprBuf>,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        Agent::ask_all(this, receiver, content, deadline).await
    }
    fn on<F>(
        this: &Agent,
        filter: Filter,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        Agent::on(this, filter, handler)
    }
    async fn subscribe<F>(
        this: &Agent,
        filter: &str,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        Agent::subscribe(this, filter, handler).await
    }
    async fn advertise<F>(
        this: &Agent,
        offer: Performative,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        Agent::advertise(this, offer, handler).await
    }
    async fn close(this: &Agent) {
        Agent::close(this).await
    }
    async fn closed(this: &Agent) {
        Agent::closed(this).await
    }
}

mod agent_builder_type {
    use super::*;

    implements!(AgentBuilder: Send + Sync + Unpin + Clone + Default + Debug);
    fn name(this: AgentBuilder, name: &str) -> AgentBuilder {
        AgentBuilder::name(this, name)
    }
    fn token(this: AgentBuilder, token: &str) -> AgentBuilder {
        AgentBuilder::token(this, token)
    }
    fn group(this: AgentBuilder, group: &str) -> AgentBuilder {
        AgentBuilder::group(this, group)
    }
    fn level(this: AgentBuilder, level: Level) -> AgentBuilder {
        AgentBuilder::level(this, level)
    }
    fn durable(this: AgentBuilder) -> AgentBuilder {
        AgentBuilder::durable(this)
    }
    fn tls(this: AgentBuilder, trust: Trust) -> AgentBuilder {
        AgentBuilder::tls(this, trust)
    }
    fn reconnect(this: AgentBuilder, reconnects: bool) -> AgentBuilder {
        AgentBuilder::reconnect(this, reconnects)
    }
    fn on<F>(
        this: AgentBuilder,
        filter: Filter,
        handler: impl Fn(Agent, Message) -> F + Send + Sync + 'static,
    ) -> AgentBuilder
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        AgentBuilder::on(this, filter, handler)
    }
    fn knowledge(this: AgentBuilder, facts: KnowledgeBase) -> AgentBuilder {
        AgentBuilder::knowledge(this, facts)
    }
    async fn connect(this: AgentBuilder, address: &str) -> Result<Agent, Error> {
        AgentBuilder::connect(this, address).await
    }
    async fn attach(this: AgentBuilder, server: &Server) -> Result<Agent, Error> {
        AgentBuilder::attach(this, server).await
    }
}

mod answers_type {
    use super::*;

    implements!(Answers: Send + Sync + Unpin + Debug);
    async fn next(this: &mut Answers) -> Result<Option<Message>, Error> {
        Answers::next(this).await
    }
    fn last_message(this: &Answers) -> Option<&Message> {
        Answers::last_message(this)
    }
    async fn finish(this: &mut Answers) -> Result<Round, Error> {
        Answers::finish(this).await
    }
}

fn handler_result(value: HandlerResult) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    value
}

mod error_type {
    use super::*;

    implements!(
        Error: Send + Sync + Unpin + Debug + std::error::Error + Display
            + From<kqml::store::Error> + From<InvalidWord>
    );
    fn variants(value: Error) {
        match value {
            Error::Io(first, second) => {
                let _: String = first;
                let _: std::io::Error = second;
            }
            Error::Options(first) => {
                let _: String = first;
            }
            Error::Offline => {}
            Error::Refused { reason, comment, .. } => {
                let _: String = reason;
                let _: String = comment;
            }
            Error::Declined(first) => {
                let _: Name = first;
            }
            Error::NoProvider => {}
            Error::Failed(first, second) => {
                let _: Failure = first;
                let _: String = second;
            }
            Error::Store(first) => {
                let _: kqml::store::Error = first;
            }
            Error::Word(first) => {
                let _: InvalidWord = first;
            }
            _ => {}
        }
    }
    fn from_reply(reply: &Message) -> Option<Error> {
        Error::from_reply(reply)
    }
}

#[cfg(feature = "http")]
mod http_type {
    use super::*;

    implements!(kqml::net::Http: Send + Sync + Unpin + Debug);
    async fn bind(server: &Server, address: &str) -> Result<kqml::net::Http, Error> {
        kqml::net::Http::bind(server, address).await
    }
    fn allow_host(this: &mut kqml::net::Http, name: &str) {
        kqml::net::Http::allow_host(this, name)
    }
    fn start(this: kqml::net::Http) -> String {
        kqml::net::Http::start(this)
    }
}

mod options_type {
    use super::*;

    implements!(Options: Send + Sync + Unpin + Clone + Debug + Default);
    fn fields(value: Options) {
        let _: Settings = value.facilitator;
        let _: Limits = value.limits;
        let _: usize = value.max_connections;
        let _: Duration = value.max_silence;
        let _: Option<Identity> = value.tls;
        let _: bool = value.insecure;
        let _: bool = value.dial_back;
        let _: Option<PathBuf> = value.data;
        let _: kqml::bus::Retention = value.retention;
        let _: Option<PathBuf> = value.log;
        let _: Vec<Performative> = value.init;
    }
}

mod server_type {
    use super::*;

    implements!(Server: Send + Sync + Unpin + Debug);
    async fn bind(address: &str, options: Options) -> Result<Server, Error> {
        Server::bind(address, options).await
    }
    async fn prepare(address: &str, options: Options) -> Result<Server, Error> {
        Server::prepare(address, options).await
    }
    async fn start(this: &mut Server) {
        Server::start(this).await
    }
    fn local_addr(this: &Server) -> SocketAddr {
        Server::local_addr(this)
    }
    fn inspect<T>(this: &Server, look: impl FnOnce(&Facilitator) -> T) -> T {
        Server::inspect(this, look)
    }
    async fn exit_requested(this: &Server) -> u8 {
        Server::exit_requested(this).await
    }
    async fn shutdown(this: Server) {
        Server::shutdown(this).await
    }
}

mod identity_type {
    use super::*;

    implements!(Identity: Send + Sync + Unpin + Clone + Debug);
    fn from_pem_files(chain: &Path, key: &Path) -> Result<Identity, Error> {
        Identity::from_pem_files(chain, key)
    }
}

mod trust_type {
    use super::*;

    implements!(Trust: Send + Sync + Unpin + Clone + Debug);
    fn system() -> Result<Trust, Error> {
        Trust::system()
    }
    fn from_pem_file(path: &Path) -> Result<Trust, Error> {
        Trust::from_pem_file(path)
    }
}
