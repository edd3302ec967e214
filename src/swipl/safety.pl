% What a program may call: the rules of library(sandbox), with printing added, and with the ways
% to a file or to an unchecked goal taken out.

% A library can declare its own predicates safe, so only these are ever loaded. Those marked
% `always` need no use_module/1.
library(Name, always) :-
    member(Name, [aggregate, apply, assoc, backcomp, dif, error, gensym, heaps, lists, occurs,
                  ordsets, pairs, random, rbtrees, solution_sequences, sort, terms, ugraphs, when,
                  yall]).
library(Name, on_request) :-
    member(Name, [clpfd, clp/clpfd, dcg/basics, tabling]).

:- set_module(program:base(system)).
:- forall(library(Name, always), autoload(program:library(Name))).
% These rely on the general autoloader, which is turned off.
:- autoload(error:library(debug)).
:- use_module(library(sort), []), autoload(sort:library(error)).

confine(Bytes) :-
    set_prolog_flag(stack_limit, Bytes),
    set_prolog_flag(table_space, Bytes),
    limit_process(Bytes),
    set_prolog_flag(autoload, explicit),
    % No message is printed, since one about a program's own error term could call a goal.
    assertz(user:message_hook(_, _, _)),
    wrap_predicate(sandbox:safe_primitive(Goal), kqml, Allowed,
                   ( kqml:check_withdrawn(Goal), Allowed )),
    wrap_predicate(sandbox:safe_meta(Meta, _), kqml, AllowedMeta,
                   ( kqml:check_withdrawn(Meta), AllowedMeta )),
    wrap_predicate(sandbox:format_calls(Format, _, Calls), kqml, _,
                   ( kqml:check_format(Format), Calls = [] )).

% Atoms and asserted facts are not on the stacks, so the process as a whole has a limit too.
:- if(exists_source(library(rlimit))).
:- use_module(library(rlimit)).
limit_process(Bytes) :-
    Total is 4 * Bytes + (512 << 20),
    % Each fails where a lower limit is already in force.
    forall(member(Resource-Most, [data-Total, core-0]), catch(rlimit(Resource, _, Most), _, true)).
:- else.
limit_process(_).
:- endif.

check_withdrawn(Qualified) :-
    strip_module(Qualified, Module, Goal),
    (   withdrawn(Goal),
        \+ ( Qualified = _:_, Module == program ),
        ( Qualified = _:_ ; predicate_property(system:Goal, iso) )
    ->  throw(error(permission_error(call, sandboxed, Goal), sandbox(Goal, [])))
    ;   true
    ).

withdrawn(Goal) :-
    functor(Goal, Name, Arity),
    memberchk(Name/Arity, [
        halt/0, halt/1,
        % These load files.
        use_module/1, use_module/2, load_files/2,
        % These take a format or an option that can name a goal.
        print_message/2, message_to_string/2, term_string/3,
        % These can change a goal after it has been checked.
        setarg/3, nb_setarg/3, nb_linkarg/3, b_set_dict/3, nb_set_dict/3, nb_link_dict/3
    ]).
withdrawn(put_attr(_, Module, _)) :-
    Module == freeze.
withdrawn(Goal) :-
    compound(Goal),
    compound_name_arguments(Goal, Name, [Clause]),
    memberchk(Name, [assert, asserta, assertz]),
    compound(Clause),
    compound_name_arity(Clause, Neck, 2),
    memberchk(Neck, [=>, ?=>]).

% `~@` calls a goal, and `~W` takes options that can.
check_format(Format) :-
    (   ground(Format)
    ->  format_types(Format, Types)
    ;   throw(error(instantiation_error, _))
    ),
    (   ( memberchk(callable, Types) ; memberchk(list, Types) )
    ->  refuse(sorry, "the sandbox does not allow ~~@ or ~~W in a format", [])
    ;   true
    ).

is_log(Stream) :-
    atom(Stream),
    memberchk(Stream, [user_output, user_error]).

:- multifile sandbox:safe_primitive/1, sandbox:safe_meta/2, sandbox:safe_meta_predicate/1.

sandbox:safe_primitive(kqml:sees(_)).
sandbox:safe_primitive(kqml:cannot_tell(Why)) :- cannot_tell(Why).

sandbox:safe_primitive(system:nl).
sandbox:safe_primitive(system:tab(_)).
sandbox:safe_primitive(system:put_char(_)).
sandbox:safe_primitive(system:write(_)).
sandbox:safe_primitive(system:writeq(_)).
sandbox:safe_primitive(system:write_canonical(_)).
sandbox:safe_primitive(system:flush_output).
sandbox:safe_primitive(system:ttyflush).
sandbox:safe_primitive(system:nl(Stream)) :- is_log(Stream).
sandbox:safe_primitive(system:write(Stream, _)) :- is_log(Stream).
sandbox:safe_primitive(system:writeq(Stream, _)) :- is_log(Stream).
sandbox:safe_primitive(system:writeln(Stream, _)) :- is_log(Stream).
sandbox:safe_primitive(system:flush_output(Stream)) :- is_log(Stream).

sandbox:safe_meta(system:print(_), []).
sandbox:safe_meta(system:format(Format), []) :- check_format(Format).
sandbox:safe_meta(system:format(Stream, Format, _), []) :- is_log(Stream), check_format(Format).

% These count with nb_setarg/3, on terms of their own.
sandbox:safe_meta_predicate(solution_sequences:limit/2).
sandbox:safe_meta_predicate(solution_sequences:offset/2).
sandbox:safe_meta_predicate(solution_sequences:call_nth/2).
sandbox:safe_meta_predicate(solution_sequences:distinct/1).
sandbox:safe_meta_predicate(solution_sequences:distinct/2).
