% The child's side of the protocol, and the running of questions. It is loaded as one module with
% loader.pl and safety.pl. The user's clauses are in the module `program`.
%
% A request is a term on standard input, with all of a user's text in strings. Its reply is lines
% of `TAG TEXT` on standard output. The last is `done`, or else `sorry`, `invalid`, `syntax` or
% `too-large` with the cause.

:- module(kqml, []).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(prolog_format)).
:- use_module(library(prolog_wrap)).
:- use_module(library(sandbox)).
:- use_module(library(wfs)).

:- dynamic numbered/3.          % numbered(Number, Ontology, ClauseReference)
:- thread_local asked_under/1.  % asked_under(Ontology)

% This thread only reads, so it sees at once that the parent is gone, whatever a question is doing.
main :-
    stream_property(Replies, alias(user_output)),
    set_stream(Replies, alias(replies)),
    set_stream(Replies, encoding(utf8)),
    set_stream(Replies, newline(posix)),
    set_stream(Replies, buffer(full)),
    set_stream(user_error, encoding(utf8)),
    set_stream(user_error, buffer(line)),
    set_stream(user_error, alias(user_output)),
    set_output(user_error),
    prompt(_, ''),
    read(user_input, limit(Bytes)),
    confine(Bytes),
    thread_create(serve, _, [alias(server), at_exit(thread_signal(main, halt(1)))]),
    repeat,
    read(user_input, Request),
    (   Request == end_of_file
    ->  halt(0)
    ;   thread_send_message(server, Request),
        fail
    ).

serve :-
    repeat,
    thread_get_message(Request),
    respond(Request),
    fail.

respond(Request) :-
    (   catch(handle(Request), Error, true)
    ->  true
    ;   Error = refusal(sorry, "SWI-Prolog could not do that")
    ),
    format(user_error, "~N", []),
    flush_output(user_error),
    (   var(Error)
    ->  reply(done, "")
    ;   explain(Error, Tag, Why),
        reply(Tag, Why)
    ),
    flush_output(replies).

reply(Tag, Text) :-
    split_string(Text, "\n\r", "", Lines),
    atomic_list_concat(Lines, ' ', Line),
    format(replies, "~w ~w~n", [Tag, Line]).

refuse(Tag, Format, Arguments) :-
    format(string(Why), Format, Arguments),
    throw(refusal(Tag, Why)).

handle(load(Text)) :-
    load_program(Text),
    number_clauses.
handle(list) :-
    forall(numbered(_, _, Reference), list_clause(Reference)).
handle(check(Text)) :-
    read_text(Text, Clause, _),
    clause_parts(Clause, Head, Body),
    % What it calls may be told later, so only what is forbidden counts.
    Forbidden = error(permission_error(_, _, _), _),
    catch(ignore(safe_goal(program:Body)), Error, (Error = Forbidden -> throw(Error) ; true)),
    functor(Head, Name, Arity),
    format(string(Predicate), "~k", [Name/Arity]),
    reply(predicate, Predicate).
handle(declare(Text)) :-
    read_text(Text, Name/Arity, _),
    define(Name/Arity).
handle(add(Number, Text, Ontology)) :-
    read_text(Text, Clause, _),
    clause_parts(Clause, Head, Body),
    (   Ontology == none
    ->  add_clause(Clause, Reference)
    ;   add_clause((Head :- kqml:sees(Ontology), Body), Reference)
    ),
    assertz(numbered(Number, Ontology, Reference)).
% A file may have a clause twice. To the base they are one.
handle(remove(Number)) :-
    forall(( retract(numbered(Number, Ontology, Reference)),
             clause(program:Head, Body, Reference),
             copy_term(Head, Pattern),
             clause(program:Pattern, _, Twin),
             clause(program:TwinHead, TwinBody, Twin),
             Head-Body =@= TwinHead-TwinBody
           ),
           ( retractall(numbered(_, Ontology, Twin)), erase(Twin) )).
% A question has its own thread and snapshot, so its flags, tables and assertions end with it.
handle(solve(Goal, Template, Ontology, Form, Most)) :-
    thread_create(snapshot(solve(Goal, Template, Ontology, Form, Most)), Thread, []),
    thread_join(Thread, Status),
    (   Status = exception(Error)
    ->  explain(Error, Tag, Why),
        throw(refusal(Tag, Why))
    ;   Status == true
    ).

% Questions.

solve(GoalText, TemplateText, Ontology, Form, Most) :-
    read_text(GoalText, Asked, Names),
    (   nonvar(Asked), Asked = (?- Goal)
    ->  true
    ;   Goal = Asked
    ),
    (   TemplateText == none
    ->  Template = Goal
    ;   read_text(TemplateText, Template, TemplateNames),
        maplist(share_variable(Names), TemplateNames)
    ),
    assertz(asked_under(Ontology)),
    safe_goal(program:Goal),
    trie_new(Seen),
    Used = used(0, 0),
    (   call_delays(program:Goal, Condition),
        check_answer(Goal, Condition),
        answer_text(Form, Template, Names, Text),
        trie_insert(Seen, Text),
        reply(answer, Text),
        is_enough(Text, Used, Most)
    ->  true
    ;   true
    ).

share_variable(Names, Name = Variable) :-
    (   memberchk(Name = Variable, Names)
    ->  true
    ;   refuse(invalid, "the :aspect has ~w, which is not in the :content", [Name])
    ).

sees(Ontology) :-
    asked_under(Asked),
    memberchk(Asked, [none, Ontology]).

check_answer(Goal, Condition) :-
    (   Condition \== true
    ->  refuse(sorry, "an answer is neither true nor false, since it depends on its own negation", [])
    ;   \+ term_attvars(Goal, [])
    ->  refuse(sorry, "an answer has constraints left on its variables; give them values, as label/1 does", [])
    ;   cyclic_term(Goal)
    ->  refuse(sorry, "an answer is a term that contains itself", [])
    ;   true
    ).

is_enough(Text, Used, most(Answers, Length)) :-
    Used = used(Count0, Length0),
    string_length(Text, Own),
    Count is Count0 + 1,
    Total is Length0 + Own,
    nb_setarg(1, Used, Count),
    nb_setarg(2, Used, Total),
    ( Count >= Answers ; Total > Length ).

% The module whose operators each form is written with, and the priority.
form(whole, program, 1200).
form(item, program, 999).
form(plain, plain, 1200).

% An unbound variable keeps the name that it was asked by.
answer_text(Form, Term, Asked, Text) :-
    form(Form, Module, Priority),
    term_variables(Term, Variables),
    foldl(name_variable(Asked), Variables, Names, 1, _),
    Options = [quoted(true), module(Module), priority(Priority), variable_names(Names)],
    format(string(Text), "~W", [Term, Options]).

name_variable(Asked, Variable, Name = Variable, Next0, Next) :-
    (   member(Name = Named, Asked), Named == Variable
    ->  Next = Next0
    ;   between(Next0, inf, Number),
        atom_concat('_G', Number, Name),
        \+ memberchk(Name = _, Asked)
    ->  Next is Number + 1
    ).

% Reads a text that is one term. Its last stop is optional.
read_text(Text, Term, Names) :-
    (   catch(read_only_term(Text, Term, Names), error(syntax_error(_), _), fail)
    ->  true
    ;   string_concat(Text, "\n.", Ended),
        read_only_term(Ended, Term, Names)
    ->  true
    ;   refuse(syntax, "in the string: expected one term", [])
    ).

read_only_term(Text, Term, Names) :-
    setup_call_cleanup(
        open_string(Text, In),
        ( read_from(In, Term, [variable_names(Names)]), read_from(In, End, []) ),
        close(In)),
    End == end_of_file.

% Taking the quasi quotations keeps their parsers from being run.
read_from(In, Term, Options) :-
    read_term(In, Term, [module(program), quasi_quotations(Quoted)|Options]),
    (   Quoted == []
    ->  true
    ;   refuse(sorry, "quasi quotations are not offered", [])
    ).

% The program's clauses.

number_clauses :-
    findall(Reference, ( own_predicate(Head), clause(program:Head, Body, Reference),
                         Body \= kqml:cannot_tell(_) ), References),
    forall(nth1(Number, References, Reference), assertz(numbered(Number, none, Reference))).

% Those that the file defines come first, in its order.
own_predicate(Head) :-
    (   defined_in(Name, Arity, _)
    ;   current_predicate(program:Name/Arity),
        \+ defined_in(Name, Arity, _)
    ),
    \+ sub_atom(Name, 0, _, _, $),
    functor(Head, Name, Arity),
    \+ predicate_property(program:Head, imported_from(_)),
    predicate_property(program:Head, dynamic).

list_clause(Reference) :-
    clause(program:Head, Body, Reference),
    functor(Head, Name, Arity),
    format(string(Predicate), "~d ~w", [Arity, Name]),
    reply(predicate, Predicate),
    (   Body == true
    ->  Tag = fact, Clause = Head
    ;   Tag = rule, Clause = (Head :- Body)
    ),
    answer_text(plain, Clause, [], Text),
    reply(Tag, Text).

% The module `plain` has only the operators that the base's own reader is sure to know.
:- forall(( current_op(_, Type, Name),
            \+ memberchk(Name, [:-, ;, ->, ',', '|', \+, =, \=, ==, \==, is, <, >, =<, >=, =:=, =\=,
                                =.., @<, @>, @=<, @>=, +, -, *, /, //, mod, **, ^]) ),
          op(0, Type, plain:Name)).
:- op(0, fy, plain:(+)).

% Errors. A program can throw any term, so none goes to the message system, which may call goals.

explain(Error, Tag, Why) :-
    (   cause(Error, Tag, Format, Arguments),
        catch(format(string(Why), Format, Arguments), _, fail)
    ->  true
    ;   Tag = invalid,
        (   Error = error(Formal, _)
        ->  true
        ;   Formal = Error
        ),
        format(string(Why), "SWI-Prolog raised ~W", [Formal, [quoted(true), max_depth(8)]])
    ).

cause(refusal(Tag, Why), Tag, "~s", [Why]) :-
    atom(Tag),
    memberchk(Tag, [sorry, invalid, syntax, 'too-large']).
cause(error(Formal, Context), Tag, Format, Arguments) :-
    nonvar(Formal),
    cause(Formal, Context, Tag, Format, Arguments).

cause(resource_error(_), _, 'too-large', "the search takes too much memory", []).
cause(syntax_error(What), _, syntax, "in the string: ~w", [Words]) :-
    in_words(What, Words).
cause(permission_error(call, sandboxed, Goal), sandbox(_, Callers), sorry,
      "it may call ~q, which the sandbox does not allow", [Predicate]) :-
    is_list(Callers),
    as_written(Callers, Goal, Written),
    predicate_of(Written, Predicate).
cause(instantiation_error, Context, sorry,
      "the sandbox cannot tell what it would call; write out the goal or the format", []) :-
    subsumes_term(sandbox(_, _), Context).
cause(existence_error(procedure, Goal), _, Tag, "~q is not defined~w", [Name/Arity, Hint]) :-
    predicate_of(Goal, Name/Arity),
    (   not_followed(Why)
    ->  Tag = sorry,
        format(string(Hint), ", and ~w", [Why])
    ;   Tag = invalid,
        (   own_predicate(Head), functor(Head, Like, Count), ( Like == Name ; dwim_match(Name, Like) )
        ->  format(string(Hint), "; did you mean ~q?", [Like/Count])
        ;   Hint = "; if it has no clauses yet, declare it dynamic"
        )
    ).

% The goal that the user wrote, where what is forbidden lies deep inside a library.
as_written([Module:Caller|Callers], _, Written) :-
    callable(Caller),
    \+ predicate_property(Module:Caller, dynamic),
    \+ predicate_property(Module:Caller, meta_predicate(_)),
    !,
    as_written(Callers, Caller, Written).
as_written(_, Goal, Goal).

predicate_of(Qualified, Name/Arity) :-
    strip_module(Qualified, _, Goal),
    callable(Goal),
    (   Goal = Name/Arity, atom(Name), integer(Arity)
    ->  true
    ;   functor(Goal, Name, Arity)
    ).

in_words(What, Words) :-
    format(string(Text), "~W", [What, [max_depth(4)]]),
    split_string(Text, "_", "", Parts),
    atomic_list_concat(Parts, ' ', Words).
