-- One count in a text such as `1=4,2=800`. A sentinel doesn't fit a bigint, and so is null.
-- The parts are `1=`, ` 4`, `2=` and ` 800`, and a query that reads several counts splits only once.
create macro tres_parts(text) as string_split(replace(text, '=', '=, '), ',');
create macro tres_count(text, id) as try_cast(try_cast(
    tres_parts(text)[list_position(tres_parts(text), id || '=') + 1] as ubigint
) as bigint);

-- The seconds of the spans that lie between two times. A span with no end goes on.
create macro overlap(spans, since, until) as list_sum([
    greatest(0, least(span['end'], until) - greatest(span['start'], since)) for span in spans
])::bigint;

-- When a job that started began to hold its resources. A later size of a resized job is stored
-- with the first size's start, and with the time of the resize as its submit time.
create macro start_of_holding(submitted, started, ended) as
    case when started is not null then least(greatest(started, submitted), ended) end;

-- The seconds from `since` to `until` in which a job was not suspended. Where the input has only
-- the total of its suspensions, that is spread evenly, in a way that keeps the sum of the parts.
create macro active_seconds(spans, total, held_from, held_until, since, until) as greatest(0,
    until - since - case
        when spans is not null then overlap(spans, since, until)
        when total > 0 and until > since then (
            total::hugeint * (until - held_from) // (held_until - held_from)
            - total::hugeint * (since - held_from) // (held_until - held_from)
        )::bigint
        else 0
    end
);

-- The two halves of sacct's ExitCode, from a wait status.
create macro exit_number(status) as (status & 127 = 0)::int * ((status >> 8) & 255);
create macro exit_signal(status) as case when status & 127 = 127 then 0 else status & 127 end;

-- Without regard to letter case, as slurmdbd's database compares.
create macro is_among(value, words) as lower(value) in (select lower(unnest(words)));

-- For finding a part's owner: a time within the calendar, and how far it is from a job's life.
create macro clipped_time(epoch) as least(greatest(epoch, 0), {last_time});
create macro distance(epoch, since, until) as
    if(epoch = 0, 0, greatest(since - epoch, epoch - until, 0));

-- The sound entries of a text such as `1=4,2=800`.
create macro tres_entries(text) as list_filter([
    {{'id': try_cast(split_part(pair, '=', 1) as bigint),
        'count': try_cast(split_part(pair, '=', 2) as bigint)}}
    for pair in string_split(text, ',')
], lambda entry: entry.id >= 0 and entry.count >= 0);

-- Whether two times lie between the years 1970 and 2200. A damaged time can be anything.
create macro is_datable(first, last) as first >= 0 and last < 7258118400;

-- Null from the first sentinel on.
create macro below(number, sentinel) as case when number < sentinel then number end;
