% Loads a program from its text. The child opens no file of the user's: it asks the parent for each
% one that is consulted. Files are numbered by the parent, and the first is 0.

:- dynamic defined_in/3.    % defined_in(Name, Arity, File)
:- dynamic declared/2.      % declared(Name, Arity): it is dynamic or multifile
:- dynamic loaded/1.        % loaded(File)
:- dynamic has_modules/0.
:- dynamic postponed/2.     % postponed(Goal, Place): an initialization/1
:- dynamic doubt/2.         % doubt(Which, Why): Which is Name/Arity, `declared` or `all`
:- dynamic not_followed/1.  % not_followed(Why)

load_program(Text) :-
    load_text(0, 0, Text),
    forall(retract(postponed(Goal, Place)), take((:- Goal), 0, Place)),
    forall(( own_predicate(Head), once(is_doubted(Head, Why)) ),
           asserta(program:(Head :- kqml:cannot_tell(Why)))).

is_doubted(Head, Why) :-
    functor(Head, Name, Arity),
    (   doubt(Name/Arity, Why)
    ;   doubt(all, Why)
    ;   doubt(declared, Why),
        ( declared(Name, Arity) ; \+ defined_in(Name, Arity, _) )
    ).

cannot_tell(Why) :-
    refuse(sorry, "that cannot be told, since ~w", [Why]).

% The clauses of an included file belong to the `Owner` that includes it.
load_text(File, Owner, Text) :-
    assertz(loaded(File)),
    open_string(Text, In),
    repeat,
    catch(read_from(In, Term, [term_position(Position)]),
          error(syntax_error(What), stream(_, BadLine, _, _)),
          ( in_words(What, Words), refuse(syntax, "~d ~d ~w", [File, BadLine, Words]) )),
    (   Term == end_of_file
    ->  !,
        close(In)
    ;   stream_position_data(line_count, Position, Line),
        take(Term, Owner, File:Line),
        fail
    ).

take(Term, Owner, Place) :-
    catch(take_term(Term, Owner, Place), Error, not_taken(Term, Place, Error)).

take_term(Term, Owner, Place) :-
    (   is_directive(Term, Directive)
    ->  (   follow(Directive, Owner, Place)
        ->  true
        ;   warn(Place, "the directive failed")
        )
    ;   (   subsumes_term((_ --> _), Term)
        ->  dcg_translate_rule(Term, Clause)
        ;   Clause = Term
        ),
        clause_parts(Clause, Head, _),
        claim(Head, Owner),
        add_clause(Clause, _)
    ).

is_directive(Term, Directive) :-
    nonvar(Term),
    ( Term = (:- Directive) ; Term = (?- Directive) ),
    !.

warn(File:Line, Why) :-
    format(string(Text), "~d ~d ~w", [File, Line, Why]),
    reply(warning, Text).

% What SWI-Prolog itself would pass over gets a warning. What only we refuse also puts in doubt
% each predicate that it might have changed.
not_taken(_, _, refusal(syntax, Why)) :-
    !,
    throw(refusal(syntax, Why)).
not_taken(Term, Place, Error) :-
    explain(Error, Tag, Cause),
    warn(Place, Cause),
    (   ( Tag \== invalid ; subsumes_term(error(_, sandbox(_, _)), Error) )
    ->  Place = _:Line,
        format(string(Why), "line ~d of the program was not followed: ~w", [Line, Cause]),
        assertz(not_followed(Why)),
        forall(might_change(Term, Which), assertz(doubt(Which, Why)))
    ;   true
    ).

might_change(Term, Which) :-
    (   is_directive(Term, Directive), nonvar(Directive)
    ->  (   functor(Directive, Name, _),
            memberchk(Name, [include, if, elif, else, table, op, set_prolog_flag])
        ->  Which = all
        ;   consults(Directive, _)
        ->  ( Which = declared ; defined_in(Name, Arity, _), Which = Name/Arity )
        ;   Which = declared
        )
    ;   Which = all
    ).

% Clauses.

clause_parts(Clause, Head, Body) :-
    must_be(callable, Clause),
    (   Clause = (Head :- Body)
    ->  true
    ;   Head = Clause, Body = true
    ),
    must_be(callable, Head),
    functor(Head, Name, Arity),
    check_name(Name/Arity),
    (   has_dot(Body)
    ->  refuse(sorry, "the dot notation of dicts is not offered; use get_dict/3", [])
    ;   true
    ).

check_name(Name/Arity) :-
    must_be(atom, Name),
    (   Name/Arity == (:)/2
    ->  refuse(sorry, "a clause cannot be for another module", [])
    ;   memberchk(Name, [=>, ?=>])
    ->  refuse(sorry, "rules with => are not offered; write :- and a cut", [])
    ;   (   memberchk(Name, [:-, ?-, -->, term_expansion, goal_expansion])
        ;   sub_atom(Name, 0, _, _, $)
        )
    ->  refuse(sorry, "a clause cannot be for ~q", [Name/Arity])
    ;   true
    ).

has_dot(Term) :-
    compound(Term),
    (   compound_name_arity(Term, '.', 2)
    ;   arg(_, Term, Argument), has_dot(Argument)
    ),
    !.

% As in SWI-Prolog, a later file's definition replaces an earlier one's.
claim(Head, File) :-
    functor(Head, Name, Arity),
    (   defined_in(Name, Arity, Earlier)
    ->  (   ( Earlier == File ; declared(Name, Arity) )
        ->  true
        ;   has_modules
        ->  refuse(sorry, "two modules define ~q, and here they are one", [Name/Arity])
        ;   functor(Any, Name, Arity),
            retractall(program:Any),
            retract(defined_in(Name, Arity, Earlier)),
            assertz(defined_in(Name, Arity, File))
        )
    ;   define(Name/Arity),
        assertz(defined_in(Name, Arity, File))
    ).

add_clause(Clause, Reference) :-
    clause_parts(Clause, Head, _),
    functor(Head, Name, Arity),
    define(Name/Arity),
    assertz(program:Clause, Reference).

% Every predicate is dynamic, so that clauses can be told. It wins over a library's of its name.
define(Name/Arity) :-
    check_name(Name/Arity),
    functor(Head, Name, Arity),
    (   current_predicate(program:Name/Arity),
        predicate_property(program:Head, imported_from(Library)),
        Library \== system
    ->  abolish(program:Name/Arity)
    ;   true
    ),
    dynamic(program:Name/Arity).

% Directives.

follow(Directive, _, _) :-
    var(Directive),
    !,
    must_be(callable, Directive).
follow((First, Second), Owner, Place) :-
    nonvar(First),
    ( consults(First, _) ; declaration(First, _) ),
    !,
    follow(First, Owner, Place),
    follow(Second, Owner, Place).
follow(include(Name), Owner, From:_) :-
    !,
    fetch(From, Name, File, Text),
    load_text(File, Owner, Text).
follow(Directive, _, From:_) :-
    consults(Directive, Names),
    !,
    forall(one_of(Names, Name), consult_file(From, Name)).
follow(Directive, _, Place) :-
    ( Directive = initialization(Goal) ; Directive = initialization(Goal, _) ),
    !,
    assertz(postponed(Goal, Place)).
follow(Directive, _, _) :-
    declaration(Directive, Action),
    !,
    call(Action).
follow(Goal, _, _) :-
    safe_goal(program:Goal),
    call(program:Goal).

consults([Name|Names], [Name|Names]).
consults(consult(Names), Names).
consults(ensure_loaded(Names), Names).
consults(use_module(Names), Names).
consults(use_module(Name, _), Name).

declaration(dynamic(All), forall(one_of(All, One), declare(One))).
declaration(multifile(All), forall(one_of(All, One), declare(One))).
declaration(discontiguous(All), forall(( one_of(All, One), indicator(One, It) ), define(It))).
declaration(table(All), forall(one_of(All, One), table_predicate(One))).
declaration(op(Priority, Type, Names), define_operators(op(Priority, Type, Names))).
declaration(module(_, Exports), begin_module(Exports)).
declaration(set_prolog_flag(Flag, Value), set_prolog_flag(program:Flag, Value)) :-
    atom(Flag),
    memberchk(Flag, [double_quotes, back_quotes, rational_syntax, var_prefix]).
declaration(style_check(_), true).
declaration(encoding(_), true).
declaration(meta_predicate(_), true).

% Each item of a list, or of a sequence with commas.
one_of(All, One) :-
    must_be(nonvar, All),
    (   is_list(All)
    ->  member(Some, All), one_of(Some, One)
    ;   All = (First, Rest)
    ->  ( one_of(First, One) ; one_of(Rest, One) )
    ;   One = All
    ).

indicator(Written, Name/Arity) :-
    (   Written = Name/Arity
    ->  true
    ;   Written = Name//Count
    ->  Arity is Count + 2
    ;   refuse(sorry, "~q is not of the form name/arity", [Written])
    ).

declare(Written) :-
    indicator(Written, Name/Arity),
    define(Name/Arity),
    assertz(declared(Name, Arity)).

% The modes `lattice` and `po` are left out, since they call a goal that the sandbox does not see.
table_predicate(Written) :-
    (   compound(Written),
        compound_name_arguments(Written, Name, Modes),
        forall(member(Mode, Modes), ( var(Mode) ; memberchk(Mode, [index, first, last, min, max, sum]) ))
    ->  length(Modes, Arity)
    ;   indicator(Written, Name/Arity)
    ),
    define(Name/Arity),
    table(program:Written).

define_operators(op(Priority, Type, Names)) :-
    forall(one_of(Names, Name), ( must_be(atom, Name), op(Priority, Type, program:Name) )).

begin_module(Exports) :-
    assertz(has_modules),
    must_be(list, Exports),
    forall(member(op(Priority, Type, Names), Exports), define_operators(op(Priority, Type, Names))).

consult_file(_, library(Name)) :-
    !,
    (   ground(Name), library(Name, _)
    ->  use_module(program:library(Name))
    ;   refuse(sorry, "~q is not offered", [library(Name)])
    ).
consult_file(From, Name) :-
    fetch(From, Name, File, Text),
    (   loaded(File)
    ->  true
    ;   load_text(File, File, Text)
    ).

fetch(From, Name, File, Text) :-
    format(string(Request), "~d ~w", [From, Name]),
    reply(consult, Request),
    flush_output(replies),
    thread_get_message(Answer),
    (   Answer = file(File, Text)
    ->  true
    ;   Answer = refused(Why),
        throw(refusal(sorry, Why))
    ).
