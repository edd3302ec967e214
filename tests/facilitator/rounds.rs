use crate::stage::play;

#[test]
fn a_round_lists_each_outcome_in_the_order_that_it_happened() {
    play(
        r#"agents asker a b c d e f
        asker> (ask-all :reply-with q :content (p ?x))
        d> (error :in-reply-to q :comment "no \"db\"")
        b> (tell :in-reply-to q :priority low :content (p 2))
        c> (sorry :in-reply-to q)
        a> (tell :in-reply-to q :content (p 1))
        a> (eos :receiver asker :in-reply-to q)
        f leaves
        wait 30
        asker< (tell :sender a)
        asker< (tell :sender b)
        asker< (eos :in-reply-to q :answered (b a) :declined (c) :failed ((d remote-error "no \"db\"") (f disconnected) (e timeout)))
        e> (tell :receiver asker :in-reply-to q :content (p late))
        a< (ask-all :sender asker)
        b< (ask-all :sender asker)
        c< (ask-all :sender asker)
        d< (ask-all :sender asker)"#,
    );
}

#[test]
fn an_advertiser_is_asked_only_what_it_advertised_or_subscribed_to() {
    play(
        "agents asker shop weather
        shop> (advertise :content (ask-if :content (price ?thing ?p)))
        weather> (advertise :content (ask-one :content (rain ?town)))
        asker> (ask-all :content (price jet ?p))
        shop< (ask-all :content (price . *))
        weather quiet
        weather> (subscribe :content (ask-all . *))
        asker> (ask-all :content (size jet ?s))
        weather< (ask-all :content (size . *))
        shop> (unadvertise :content (ask-if :content (price ?thing ?p)))
        asker> (ask-all :content (colour jet ?c))
        shop< (ask-all :content (colour . *))
        weather< (ask-all :content (colour . *))",
    );
}

#[test]
fn a_stream_that_stops_short_is_reported_as_failed() {
    play(
        "agents a b
        a> (stream-all :reply-with q :timeout 1 :retries 2 :content (p ?x))
        b< (stream-all :reply-with q)
        b> (tell :in-reply-to q :content (p 1))
        wait 1
        a< (tell :content (p 1))
        a< (eos :answered () :failed ((b timeout)))",
    );
}

#[test]
fn a_round_is_repeated_only_for_the_silent() {
    play(
        "agents a b c
        a> (ask-all :reply-with q :timeout 1 :retries 1 :content (p ?x))
        b< (ask-all :reply-with q)
        c< (ask-all :reply-with q)
        b> (tell :in-reply-to q :content (p 1))
        wait 1.2
        c< (ask-all :reply-with q)
        c> (tell :in-reply-to q :content (p 2))
        a< (tell :sender b)
        a< (tell :sender c)
        a< (eos :answered (b c) :failed ())",
    );
}

#[test]
fn a_label_used_again_is_answered_oldest_first() {
    play(
        "a> (register :name a :group g)
        b> (register :name b :group g)
        a> (cfp :receiver g :reply-with job :timeout 5)
        a> (cfp :receiver g :reply-with job :timeout 9)
        b< (cfp :timeout 5)
        b< (cfp :timeout 9)
        b> (propose :in-reply-to job)
        a< (propose :sender b)
        a< (eos :answered (b))
        wait 8
        a quiet
        wait 1
        a< (eos :failed ((b timeout)))",
    );
}
