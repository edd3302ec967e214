//! The REPL as an agent of a running facilitator.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use kqml::net::{self, blocking::Agent};
use kqml::{Filter, Message, Performative};

use super::commands::{COMMANDS, usage};
use super::{Backend, Printer};
use crate::connect::{self, Client};
use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{self, Output};
use crate::status;

/// The open questions that get a thread to print their answers. Further answers come as plain mail.
const MAX_FOLLOWED: usize = 256;

/// Shows mail as it comes, from whichever thread has it.
#[derive(Default)]
struct Screen {
    printer: Option<Printer>,
    as_json: bool,
}

#[derive(Clone, Default)]
struct SharedScreen(Arc<Mutex<Screen>>);

impl SharedScreen {
    fn with<T>(&self, act: impl FnOnce(&mut Screen) -> T) -> T {
        act(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn show(&self, message: &Message) {
        self.with(|screen| {
            let json = if screen.as_json { serde_json::to_string(message).ok() } else { None };
            match &mut screen.printer {
                Some(print) => print(
                    output::for_terminal(&json.unwrap_or_else(|| format!("{message:#}"))) + "\n",
                ),
                None => {
                    // If the output has closed, the REPL ends with its input.
                    let out = Output::new();
                    let _ = out
                        .data_line(&json.unwrap_or_else(|| message.to_string()))
                        .and_then(|()| out.flush());
                }
            }
        });
    }
}

pub struct Remote {
    agent: Agent,
    greeting: String,
    screen: SharedScreen,
    questions: Vec<JoinHandle<()>>,
}

impl Remote {
    pub fn new(client: &Client) -> Outcome<Self> {
        let screen = SharedScreen::default();
        let shown = screen.clone();
        let builder = net::Agent::builder().on(Filter::any(), move |_, message| {
            shown.show(&message);
            std::future::ready(Ok(()))
        });
        let name = client.name.as_ref().map(|name| format!(" as {name}")).unwrap_or_default();
        let greeting = format!(
            "Connected to {}{name}. Mail is shown as it comes; /help has more.",
            client.to.address()
        );
        Ok(Remote {
            agent: client.to.open(builder, client.name.as_deref())?,
            greeting,
            screen,
            questions: Vec::new(),
        })
    }
}

/// Whether a message is a question that will end. With piped input, the REPL waits for those.
fn will_end(message: &Performative) -> bool {
    let message = Message::try_from(message.clone());
    message.is_ok_and(|message| message.is_question() && !message.is_standing())
}

impl Backend for Remote {
    fn greeting(&self) -> String {
        output::for_terminal(&self.greeting) + "\n"
    }

    fn send(&mut self, message: Performative, _: &Output) -> Outcome<()> {
        self.questions.retain(|question| !question.is_finished());
        if !will_end(&message) || self.questions.len() >= MAX_FOLLOWED {
            return Ok(self.agent.send(message)?);
        }
        // The client refuses a label that is in use. The facilitator allows it, so it is sent
        // anyway.
        let Ok(mut answers) = self.agent.ask(message.clone()) else {
            return Ok(self.agent.send(message)?);
        };
        let screen = self.screen.clone();
        self.questions.push(thread::Builder::new().spawn(move || {
            let mut last_shown = None;
            while let Ok(Some(reply)) = answers.next_reply() {
                screen.show(&reply);
                if !reply.is_acknowledgement() {
                    last_shown = Some(reply);
                }
            }
            match answers.last_message() {
                None => Output::new().error("a question ended without a word from the facilitator"),
                Some(ending) if Some(ending) != last_shown.as_ref() => screen.show(ending),
                Some(_) => {}
            }
        })?);
        Ok(())
    }

    fn command(&mut self, name: &str, arguments: &str, out: &Output) -> Outcome<()> {
        match (name, arguments) {
            ("agents", "") => status::agents(&self.agent, out),
            ("pending", "") => status::pending(&self.agent, out),
            ("stats", "") => status::stats(&self.agent, out),
            ("json", "") => self.screen.with(|screen| {
                screen.as_json = !screen.as_json;
                Ok(())
            }),
            ("wait", seconds) => {
                connect::seconds(seconds).map(thread::sleep).map_err(|_| usage(name))
            }
            ("subscribe", _) => {
                let (agent, filter) =
                    arguments.split_once(char::is_whitespace).ok_or_else(|| usage(name))?;
                self.send(super::subscription(agent, filter)?, out)
            }
            ("load", file) if !file.is_empty() => {
                let tally = Inputs::of(&std::path::Path::new(".").join(file)).each(
                    out,
                    std::convert::identity,
                    |source| {
                        std::iter::from_fn(|| source.next_performative())
                            .try_for_each(|message| self.send(message, out))
                    },
                )?;
                if tally.status() == Status::Success { Ok(()) } else { Err(Stop::Reported) }
            }
            ("agents" | "pending" | "stats" | "json" | "load", _) => Err(usage(name)),
            _ if COMMANDS.iter().any(|(known, ..)| *known == name) => Err(Stop::Trouble(format!(
                "/{name} works only on the REPL's own facilitator, without --connect"
            ))),
            _ => Err(usage(name)),
        }
    }

    fn agent_names(&self) -> Vec<String> {
        let names = status::fetch(&self.agent, "(agents)").ok();
        names
            .iter()
            .flat_map(|names| names.as_expr().items())
            .map(|name| name.text().into())
            .collect()
    }

    fn share_terminal(&mut self, editor: &mut super::Editor) {
        self.screen.with(|screen| screen.printer = editor.printer());
    }

    fn finish(&mut self, waits: bool) {
        if waits {
            for question in self.questions.drain(..) {
                let _ = question.join();
            }
        }
        // Each refusal has been shown as mail.
        let _ = self.agent.close();
    }
}
