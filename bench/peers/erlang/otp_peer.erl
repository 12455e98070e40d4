%% The Erlang/OTP peer: `-run otp_peer main WORK SIZE THREADS REPETITIONS SECONDS` prints the nanoseconds per item of
%% each repetition, one to a line. The works mirror those in bench/weft/supervision.cpp.
-module(otp_peer).
-behaviour(supervisor).
-export([main/1, init/1, start_worker/1]).

main([Work, Size, _Threads, Repetitions, Seconds]) ->
    logger:set_primary_config(level, none),
    process_flag(trap_exit, true),
    Step = work(list_to_atom(Work), list_to_integer(Size)),
    Least = list_to_float(Seconds) * 1.0e9,
    Repeat = fun(_) -> io:format("~f~n", [repeat(Step, now_ns() + Least, 0, 0)]) end,
    times(list_to_integer(Repetitions), Repeat),
    halt().

now_ns() -> erlang:monotonic_time(nanosecond).

repeat(Step, Until, ItemsBefore, SpentBefore) ->
    {Items, Spent} = Step(),
    case now_ns() < Until of
        true -> repeat(Step, Until, ItemsBefore + Items, SpentBefore + Spent);
        false -> (SpentBefore + Spent) / (ItemsBefore + Items)
    end.

times(0, _) -> ok;
times(Count, Fun) -> Fun(Count), times(Count - 1, Fun).

timed(Items, Fun) ->
    Start = now_ns(),
    Fun(),
    {Items, now_ns() - Start}.

timed_calls(Count, Fun) -> timed(Count, fun() -> times(Count, Fun) end).

%% Each work sets itself up and returns a step, which returns how many items it handled and in how many nanoseconds.
%% A supervisor walks its recent restarts at every crash, so the cost of one depends on how many came before it.
work(crash_restart, Size) ->
    fun() -> crash_repeatedly(Size, 20) end;
work(crash_storm, Size) ->
    fun() -> crash_repeatedly(Size, 5000) end;
work(start_stop, Size) ->
    Run = fun() ->
        Supervisor = start_supervisor(simple_one_for_one, [worker(any)]),
        times(Size, fun(_) -> {ok, _} = supervisor:start_child(Supervisor, []), await_workers(1) end),
        stop_supervisor(Supervisor)
    end,
    fun() -> timed(Size, Run) end;
work(restart_child, Size) ->
    {Supervisor, _} = start_workers(one_for_one, Size),
    Restart = fun(_) ->
        ok = supervisor:terminate_child(Supervisor, 1),
        {ok, Worker} = supervisor:restart_child(Supervisor, 1),
        Worker = await_workers(1)
    end,
    fun() -> timed_calls(100, Restart) end;
work(actor_call, Size) ->
    Counter = spawn_link(fun() -> counter(0) end),
    Call = fun(N) -> Counter ! {echo, self(), N}, receive {reply, Reply} -> N = Reply end end,
    fun() -> timed_calls(Size, Call) end;
work(actor_send, Size) ->
    Counter = spawn_link(fun() -> counter(0) end),
    Run = fun() ->
        times(Size, fun(_) -> Counter ! {add, 1} end),
        Counter ! {take, self()},
        receive {reply, Total} -> Size = Total end
    end,
    fun() -> timed(Size, Run) end;
work(actor_ring, Size) ->
    Link = fun(_, Next) -> spawn_link(fun() -> relay(Next) end) end,
    First = lists:foldl(Link, self(), lists:seq(1, Size)),
    Lap = fun() -> First ! {token, 0}, receive {token, Hops} -> Size = Hops end end,
    fun() -> timed(Size, Lap) end.

crash_repeatedly(Size, Crashes) ->
    {Supervisor, Victim} = start_workers(one_for_all, Size),
    put(victim, Victim),
    Result = timed_calls(Crashes, fun(_) -> get(victim) ! crash, put(victim, await_workers(Size)) end),
    stop_supervisor(Supervisor),
    Result.

counter(Total) ->
    receive
        {add, Amount} -> counter(Total + Amount);
        {take, From} -> From ! {reply, Total}, counter(0);
        {echo, From, Value} -> From ! {reply, Value}, counter(Total)
    end.

relay(Next) ->
    receive {token, Hops} -> Next ! {token, Hops + 1} end,
    relay(Next).

start_supervisor(Strategy, Children) ->
    Flags = #{strategy => Strategy, intensity => 1000000, period => 1},
    {ok, Supervisor} = supervisor:start_link(?MODULE, {Flags, Children}),
    Supervisor.

start_workers(Strategy, Count) ->
    Supervisor = start_supervisor(Strategy, [worker(Id) || Id <- lists:seq(1, Count)]),
    {Supervisor, await_workers(Count)}.

stop_supervisor(Supervisor) ->
    ok = gen_server:stop(Supervisor),
    receive {'EXIT', Supervisor, normal} -> ok end.

init(Specification) -> {ok, Specification}.

worker(Id) -> #{id => Id, start => {?MODULE, start_worker, [self()]}}.

start_worker(Observer) ->
    {ok, proc_lib:spawn_link(fun() -> Observer ! {running, self()}, receive crash -> exit(crashed) end end)}.

%% Returns the last of the next Count workers to run.
await_workers(1) -> receive {running, Worker} -> Worker end;
await_workers(Count) -> await_workers(1), await_workers(Count - 1).
