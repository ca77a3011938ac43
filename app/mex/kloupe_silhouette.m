function [values, score, details] = kloupe_silhouette(X, labels, varargin)
%KLOUPE_SILHOUETTE Score how well each row of X fits its cluster.
%   [VALUES, SCORE] = KLOUPE_SILHOUETTE(X, LABELS) gives each row's silhouette,
%   (b - a) / max(a, b), and their mean. a is the row's mean distance to the
%   other rows of its cluster, and b the least mean distance to another's.
%   LABELS holds a whole number for each row.
%
%   [..., DETAILS] = KLOUPE_SILHOUETTE(...) also gives each cluster's label, size
%   and mean; each row's nearest other cluster, as neighbor; the device; and any
%   notes.
%
%   KLOUPE_SILHOUETTE(X, LABELS, NAME, VALUE, ...) takes these options:
%     'metric'     'sqeuclidean' (default), 'euclidean', 'cityblock' or 'cosine'.
%     'singleton'  The value of a row alone in its cluster: 1 (default) or 0.
%     'ignore'     A label whose rows are left out, and get the value NaN.
%     'missing'    A NaN in X or LABELS is an 'error' (default), or with 'skip'
%                  leaves its row out.
%     'sample'     With 'euclidean' or 'cityblock', score only so many rows.
%     'seed', 'device' and 'threads', as in KLOUPE_KMEANS.
%
%   Example:
%     [values, score] = kloupe_silhouette([1; 2; 10; 11], [1; 1; 2; 2])
%
%   See also KLOUPE_SCORE, KLOUPE_KMEANS.
    me = mfilename();
    if nargin < 2
        fail(me, 'invalid', 'it takes X and LABELS, as in kloupe_silhouette(X, labels)');
    end
    labels = as_numbers(me, labels, 'LABELS');
    if ~isvector(labels)
        fail(me, 'invalid', 'LABELS must be a vector');
    end
    details = run_kloupe(me, 'silhouette', {as_numbers(me, X, 'X'), labels(:)}, varargin, ...
                         {'values', 'silhouette', 'standard_error', 'cluster', 'size', 'mean', 'neighbor'});
    values = details.values(:);
    score = details.silhouette;
    details = rmfield(details, {'values', 'silhouette'});
    details.cluster = cast(details.cluster(:), class(labels));
    details.size = double(details.size(:));
    details.mean = details.mean(:);
    details.neighbor = cast(details.neighbor(:), class(labels));
    details.neighbor(isnan(values)) = NaN;
end
