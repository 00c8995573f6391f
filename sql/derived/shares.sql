-- A sum that is NaN is for `value_range` to report. The first test is only a shortcut past the rounding.
create or replace macro misses_one(total) as
    total <> 1 and round(abs(total - 1), 6) > share_sum_tolerance() and not isnan(total);
create or replace macro rescaling(total) as
    if(total = 0, 'Give the types shares that sum to 1', format('Divide each share by {:.3f}', total));
