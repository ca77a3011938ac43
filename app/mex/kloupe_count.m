function [counts, values, details] = kloupe_count(X, varargin)
%KLOUPE_COUNT Count how often each value occurs.
%   [COUNTS, VALUES] = KLOUPE_COUNT(X) gives two columns: the counts, and the
%   values that occur, in rising order. X holds whole numbers, in any numeric
%   class and shape. VALUES has X's class, unless 'range' goes beyond it. NaN is
%   not counted.
%
%   [..., DETAILS] = KLOUPE_COUNT(...) also gives the numbers total, distinct,
%   outside and missing; the device; and any notes.
%
%   KLOUPE_COUNT(X, NAME, VALUE, ...) takes these options:
%     'range'  [A B] lists every value from A to B, those that do not occur too.
%     'top'    List only so many, the most frequent first.
%     'device' and 'threads', as in KLOUPE_KMEANS.
%
%   Example:
%     [counts, values] = kloupe_count([3 1 3; 7 3 1])
%
%   See also KLOUPE_ADD.
    me = mfilename();
    if nargin < 1
        fail(me, 'invalid', 'it takes X, as in kloupe_count(X)');
    end
    X = as_numbers(me, X, 'X');
    totals = {'total', 'distinct', 'outside', 'missing'};
    details = run_kloupe(me, 'count', {X(:)}, varargin, [{'count', 'value'}, totals]);
    counts = double(details.count(:));
    values = details.value(:);
    if isequal(cast(cast(values, class(X)), class(values)), values)
        values = cast(values, class(X));
    end
    details = rmfield(details, {'count', 'value'});
    for name = totals
        details.(name{1}) = double(details.(name{1}));
    end
end
