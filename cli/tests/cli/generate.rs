//! `kqml generate`

use std::io::Read;
use std::process::Stdio;

use kqml::generate::Generator;

use crate::{Folder, Run, kqml};

#[test]
fn each_flag_prints_its_kind_of_message() {
    for flag in [None, Some("--strict"), Some("--broken")] {
        let mut generator = Generator::seeded(7);
        let mut expected = String::new();
        for _ in 0..300 {
            expected += &match flag {
                None => generator.message(),
                Some("--strict") => generator.strict_message(),
                Some(_) => generator.broken_message(),
            };
            expected.push('\n');
        }
        let mut args = vec!["generate", "--seed", "7", "--count", "300"];
        args.extend(flag);
        assert_eq!(kqml(&args, "").clean(), expected);
    }
    kqml(&["generate", "--strict", "--broken"], "").fails(2, "cannot be used with");
}

#[test]
fn it_streams_until_the_pipe_closes() {
    let folder = Folder::with(&[]);
    let mut command = folder.command(&["generate", "--count", &u64::MAX.to_string()], "");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 1000]).unwrap();
    Run::from(child.wait_with_output().unwrap()).clean();
}
