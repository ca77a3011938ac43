function [score, best_k, labels, details] = kloupe_score(X, K, varargin)
%KLOUPE_SCORE Fit k-means for k = 1 to K, and score each fit by its mean silhouette.
%   [SCORE, BEST_K, LABELS] = KLOUPE_SCORE(X, K) takes a point in each row of X,
%   which has any numeric class. SCORE is 1-by-K: the mean squared-Euclidean
%   silhouette for each k. It is NaN for k = 1, and for a k above the number of
%   distinct rows. LABELS gives each row's cluster for BEST_K, from 1.
%   If K is a vector, those k are tried, and SCORE has an entry for each.
%
%   [..., DETAILS] = KLOUPE_SCORE(...) also gives k, inertia, calinski_harabasz,
%   davies_bouldin and iterations, each like SCORE; BEST_K's centroids; the
%   device; and any notes.
%
%   KLOUPE_SCORE(X, K, NAME, VALUE, ...) takes the options of KLOUPE_KMEANS, and:
%     'criterion'   What chooses BEST_K: 'silhouette' (default),
%                   'calinski_harabasz', 'davies_bouldin' or 'gap'.
%     'references'  For the gap, the number of uniform sets (20).
%     'metric'      The silhouette's: 'sqeuclidean' (default), 'euclidean',
%                   'cityblock' or 'cosine'.
%     'singleton'   The silhouette of a row alone in its cluster: 1 (default) or 0.
%     'sample'      With 'euclidean' or 'cityblock', score only so many rows.
%
%   Example:
%     X = [randn(100, 2); randn(100, 2) + 8];
%     [score, best_k] = kloupe_score(X, 6)
%
%   See also KLOUPE_KMEANS, KLOUPE_SILHOUETTE.
    me = mfilename();
    if nargin < 2
        fail(me, 'invalid', 'it takes X and K, as in kloupe_score(X, 10)');
    end
    ks = double(as_numbers(me, K, 'K'));
    if isempty(ks) || ~all(ks(:) >= 1 & ks(:) <= 2^20 & ks(:) == round(ks(:)))
        fail(me, 'invalid', 'K must hold whole numbers from 1 to 2^20');
    elseif any(strcmpi(varargin(1:2:end), 'k'))
        fail(me, 'invalid', 'K says which k to try, so there is no option k');
    elseif isscalar(ks)
        ks = 1:ks;
    end
    lists = {'silhouette', 'standard_error', 'inertia', 'calinski_harabasz', 'davies_bouldin', ...
             'gap', 'gap_error', 'iterations'};
    details = run_kloupe(me, 'sweep', {as_numbers(me, X, 'X')}, [varargin, {'k', ks}], ...
                         [{'k'}, lists, {'best_k', 'labels', 'centroids'}]);

    [tried, at] = ismember(ks(:)', double(details.k));
    for name = lists(isfield(details, lists))
        list = NaN(size(tried));
        list(tried) = details.(name{1})(at(tried));
        details.(name{1}) = list;
    end
    details.k = ks(:)';
    score = details.silhouette;
    best_k = double(details.best_k);
    labels = from_one(details.labels);
    details = rmfield(details, {'silhouette', 'best_k', 'labels'});
end
