function [labels, centroids, inertia, details] = kloupe_kmeans(X, k, varargin)
%KLOUPE_KMEANS Cluster the rows of X by k-means.
%   [LABELS, CENTROIDS, INERTIA] = KLOUPE_KMEANS(X, K) gives each row's cluster,
%   from 1; a centroid in each of K rows; and the sum of all the rows' squared
%   distances to their centroids. X has any numeric class.
%
%   [..., DETAILS] = KLOUPE_KMEANS(...) also gives each cluster's size, the
%   iterations, whether it converged, the device, and any notes.
%
%   KLOUPE_KMEANS(X, K, NAME, VALUE, ...) takes these options:
%     'init'        'kmeans++' (default), 'first' for the first K rows, or a
%                   matrix of starting centroids.
%     'replicates'  Fit so many times, and keep the least inertia (1).
%     'refine'      Escape local minima by splitting and merging clusters.
%                   It is true by default with 'kmeans++', and else false.
%     'iterations'  The most in one run (300).
%     'tolerance'   Stop once the centroids' summed squared shift is at most
%                   this times the columns' mean variance (1e-4).
%     'seed'        The same seed gives the same labels, on any device (0).
%     'metric'      With 'cosine' the k-means is spherical.
%     'missing'     A row with a NaN is an 'error' (default), or with 'skip'
%                   gets the label NaN.
%     'device'      'auto' (default), 'cpu', 'gpu' or 'gpu:N', N from 0.
%     'threads'     CPU threads.
%
%   Example:
%     [labels, centroids] = kloupe_kmeans([1; 2; 10; 11], 2, 'init', 'first')
%
%   See also KLOUPE_SCORE, KLOUPE_SILHOUETTE.
    me = mfilename();
    if nargin < 2
        fail(me, 'invalid', 'it takes X and K, as in kloupe_kmeans(X, 3)');
    end
    details = run_kloupe(me, 'kmeans', {as_numbers(me, X, 'X')}, [varargin, {'k', k}], ...
                         {'labels', 'centroids', 'inertia', 'size', 'iterations', 'converged'});
    labels = from_one(details.labels);
    centroids = details.centroids;
    inertia = details.inertia;
    details = rmfield(details, {'labels', 'centroids', 'inertia'});
    details.size = double(details.size(:));
    details.iterations = double(details.iterations);
    details.converged = logical(details.converged);
end
