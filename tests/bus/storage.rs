//! A durable bus's store, exported and imported through the library.

use kqml::store::{DurableBus, Error, Import, Retention, export};
use kqml::{Draft, Level};

#[test]
fn mail_survives_an_export_and_an_import() {
    let (old, new) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    assert!(matches!(export(old.path(), Vec::new()), Err(Error::Missing(_))));
    let bus = DurableBus::open_with(&old, Default::default(), Retention::default()).unwrap();
    assert!(matches!(DurableBus::open(&old), Err(Error::InUse(_))));
    drop(bus.join_durably("clerk", Level::Operational).unwrap());
    bus.synced(|| bus.send(Draft::information("order", 7).to("clerk"))).unwrap().unwrap();
    drop(bus);

    let mut text = Vec::new();
    export(old.path(), &mut text).unwrap();
    let mut import = Import::begin(new.path()).unwrap();
    for line in String::from_utf8(text).unwrap().lines() {
        import.add(&line.parse().unwrap()).unwrap();
    }
    assert_eq!(import.finish().unwrap(), 2);

    let bus = DurableBus::open(&new).unwrap();
    let clerk = bus.join_durably("clerk", Level::Operational).unwrap();
    let order = clerk.receive().unwrap();
    assert_eq!(order.content()["data"], 7);
    bus.confirm(&clerk, &order);
    bus.unregister(clerk).unwrap();
}
