//! Who may use the HTTP port, and what it gives beside the page.
#![cfg(feature = "web")]

use kqml::facilitator::Credential;
use kqml::net::{Http, Server};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Raw, serve, stop_clock};

pub struct Site(pub String);

impl Site {
    pub async fn of(server: &Server, attach: fn(&mut Http)) -> Self {
        let mut http = Http::bind(server, "127.0.0.1:0").await.unwrap();
        http.allow_host("hub.example");
        attach(&mut http);
        Site(http.start().trim_start_matches("http://").trim_end_matches('/').into())
    }

    /// `request` is a method, a path and perhaps `HTTP/1.1`, and then any headers.
    pub async fn exchange(&self, request: &str, body: &str) -> (u16, String) {
        let (line, headers) = request.split_once('\n').unwrap_or((request, ""));
        let line = match line.ends_with("HTTP/1.1") {
            true => format!("{line}\nConnection: close"),
            false => format!("{line} HTTP/1.0"),
        };
        let host =
            if headers.contains("Host:") { String::new() } else { format!("Host: {}\n", self.0) };
        let head = format!("{line}\n{host}Content-Length: {}\n{headers}", body.len());
        let mut socket = TcpStream::connect(&self.0).await.unwrap();
        socket
            .write_all(
                format!("{}\r\n\r\n{body}", head.trim_end().replace('\n', "\r\n")).as_bytes(),
            )
            .await
            .unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).await.unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub async fn json(&self, request: &str, body: &str) -> Value {
        let (_, answer) = self.exchange(request, body).await;
        serde_json::from_str(&answer).expect(&answer)
    }
}

#[tokio::test]
async fn another_site_can_neither_read_nor_send() {
    let server = serve(|_| {}).await;
    let (site, mut a) =
        (Site::of(&server, kqml::web::attach).await, Raw::named(&server, "a").await);
    let own_origin = format!("Origin: http://{}", site.0);
    for (header, status) in [
        ("Host: evil.example", 403),
        ("Host: 127.0.0.1.evil.example", 403),
        ("Host: evil.example@localhost", 403),
        ("Host: 192.0.2.1", 403),
        ("Origin: http://evil.example", 403),
        ("Origin: http://127.0.0.1:1", 403),
        ("Origin: null", 403),
        ("Host: localhost:8000", 200),
        ("Host: HUB.example", 200),
        (&own_origin, 200),
    ] {
        for request in ["GET /", "GET /page/rows", "GET /metrics", "POST /page/send"] {
            let message = format!("(tell :receiver a :content {status})");
            assert_eq!(
                site.exchange(&format!("{request}\n{header}"), &message).await.0,
                status,
                "{request} {header}"
            );
        }
    }
    a.expect("(tell :sender web :content 200)").await;
}

#[tokio::test]
async fn with_credentials_only_an_admin_watches_and_cannot_pose_as_another() {
    let credentials =
        vec![Credential::new("a", "plain"), Credential::new("root", "secret").admin(true)];
    let server = serve(|options| options.facilitator.credentials = Some(credentials)).await;
    let site = Site::of(&server, kqml::web::attach).await;
    for request in [
        "GET /page/rows",
        "GET /page/message/1",
        "GET /page/place/1",
        "GET /page/list/agents",
        "GET /page/save.kqml",
        "GET /page/save.svg",
        "GET /page/state",
        "POST /page/send",
    ] {
        for header in [
            "",
            "Authorization: Bearer plain",
            "Authorization: Bearer ",
            "Authorization: Basic secret",
        ] {
            assert_eq!(site.exchange(&format!("{request}\n{header}"), "").await.0, 401);
        }
    }
    let as_admin = |request| format!("{request}\nAuthorization: Bearer secret");
    for message in [
        "(tell :sender a :content x)",
        "(register :name a :token \"plain\")",
        "(request :receiver facilitator :content (exit))",
    ] {
        let verdict = site.json(&as_admin("POST /page/send"), message).await;
        let words = verdict["outcomes"][0]["outcome"]["words"].as_str().unwrap();
        assert!(words.contains("not-authorized"), "{verdict}");
    }
    let mut a = Raw::named(&server, "a :token \"plain\"").await;
    site.json(&as_admin("POST /page/send"), "(tell :receiver a :content x)").await;
    a.expect("(tell :sender web)").await;
    let count = site.json(&as_admin("GET /page/rows"), "").await["last"].as_u64().unwrap();
    for number in 1..=count {
        let request = format!("GET /page/message/{number}\nAuthorization: Bearer secret");
        let message = site.json(&request, "").await;
        assert!(message["text"].is_string() && !message.to_string().contains("plain"));
    }
    let (_, log) = site.exchange(&as_admin("GET /page/save.kqml"), "").await;
    assert!(log.contains("(register :name a") && !log.contains("plain"), "{log}");
    server.set_credentials(vec![Credential::new("root", "fresh").admin(true)]).unwrap();
    assert_eq!(site.exchange(&as_admin("GET /page/state"), "").await.0, 401);
    assert_eq!(site.exchange("GET /page/state\nAuthorization: Bearer fresh", "").await.0, 200);
}

#[tokio::test]
async fn a_flood_is_sampled_and_counted_and_a_filter_still_finds_its_messages() {
    let _stopped = stop_clock();
    let server = serve(|_| {}).await;
    let (site, mut a) = (Site::of(&server, kqml::web::attach).await, Raw::open(&server).await);
    let rare = "GET /page/rows?filter=(:ontology%20rare)";
    site.json(rare, "").await;
    let flood = "(tell :content x)".repeat(11_000);
    a.send(format!("{flood}(tell :ontology rare :content needle){flood}")).await;
    a.confirm("tell :content last").await;
    let all = site.json("GET /page/rows?count=10", "").await;
    let is_gap = |row: &&Value| row["skipped"].is_u64();
    let gaps = all["rows"].as_array().unwrap().iter().filter(is_gap).count() as u64;
    let (length, skipped) = (all["length"].as_u64().unwrap(), all["skipped"].as_u64().unwrap());
    assert!(skipped > 0);
    assert_eq!(length - gaps + skipped, 22_003);
    let found = site.json(rare, "").await;
    assert_eq!((&found["length"], &found["rows"][0]["caption"]), (&1.into(), &"needle".into()));
}

#[tokio::test]
async fn metrics_count_what_happened_under_labels_that_no_agent_chose() {
    let server = serve(|_| {}).await;
    let (site, mut a) =
        (Site::of(&server, kqml::web::attach).await, Raw::named(&server, "zebra").await);
    let (_, at_first) = site.exchange("GET /metrics", "").await;
    a.send("(zebra :receiver zebra2 :channel zebra)(ask-one :receiver zebra :reply-with q :timeout 0.001)").await;
    for pattern in
        ["(error :reason unknown-agent)", "(ask-one :reply-with q)", "(error :reason timeout)"]
    {
        a.expect(pattern).await;
    }
    let (_, metrics) = site.exchange("GET /metrics", "").await;
    for line in [
        "kqml_agents 1",
        "kqml_dead_letters_total{reason=\"unknown-agent\"} 1",
        "kqml_failed_answers_total{reason=\"timeout\"} 1",
    ] {
        assert!(metrics.lines().any(|own| own == line), "{metrics}");
    }
    for series in
        metrics.lines().filter_map(|line| line.split_once("{reason=").and(line.split(' ').next()))
    {
        assert!(at_first.contains(&format!("{series} 0\n")), "{series}");
    }
    assert!(
        !metrics.contains("zebra")
            && metrics.lines().all(|line| line.starts_with("# ") || line.starts_with("kqml_"))
    );
    assert_eq!(site.exchange("GET /healthz", "").await, (200, "ok\n".into()));
}

#[cfg(feature = "a2a")]
#[tokio::test]
async fn without_credentials_the_page_is_not_served_to_the_public() {
    let attach = |http: &mut Http| {
        kqml::web::attach(http);
        kqml::a2a::expose_at(http, "https://agents.example").unwrap();
    };
    let open = serve(|_| {}).await;
    let admin = Credential::new("root", "secret").admin(true);
    let guarded = serve(|options| options.facilitator.credentials = Some(vec![admin])).await;
    let (open, guarded) = (Site::of(&open, attach).await, Site::of(&guarded, attach).await);
    for way in [
        "",
        " HTTP/1.1\nHost: Agents.example:443",
        " HTTP/1.1\nForwarded: for=192.0.2.1",
        " HTTP/1.1\nX-Forwarded-Proto: https",
        " HTTP/1.1\nVia: 1.1 proxy",
        " HTTP/1.1\nX-Real-IP: 192.0.2.1",
    ] {
        for route in ["rows", "message/1", "list/open", "save.kqml", "state"] {
            assert_eq!(open.exchange(&format!("GET /page/{route}{way}"), "").await.0, 403, "{way}");
        }
        for route in ["check", "send"] {
            assert_eq!(open.exchange(&format!("POST /page/{route}{way}"), "(tell)").await.0, 403);
        }
        let card = format!("GET /.well-known/agent-card.json{way}");
        assert_eq!(open.exchange(&card, "").await.0, 200);
        let as_admin = format!("GET /page/state{way}\nAuthorization: Bearer secret");
        assert_eq!(guarded.exchange(&as_admin, "").await.0, 200);
    }
    assert_eq!(open.exchange("GET /page/state HTTP/1.1", "").await.0, 200);
}

#[tokio::test]
async fn a_recording_is_served_only_under_its_secret() {
    let start = async || {
        let url = kqml::web::Viewer::new("private.kqml").start("127.0.0.1:0").await.unwrap();
        let (address, secret) = url.trim_start_matches("http://").split_once('/').unwrap();
        (Site(address.into()), secret.to_string())
    };
    let ((site, secret), (_, other)) = (start().await, start().await);
    for route in ["", "page.js", "page/state", "page/rows?start=0&count=1", "page/place/1"] {
        assert_eq!(site.exchange(&format!("GET /{secret}{route}"), "").await.0, 200, "{route}");
        for wrong in ["", &other] {
            let (status, text) = site.exchange(&format!("GET /{wrong}{route}"), "").await;
            assert!(status == 404 && text.contains("the whole address"), "{route}");
        }
    }
}
