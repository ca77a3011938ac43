% The MEX functions, in Octave, on the device that KLOUPE_DEVICE names. See tests/CMakeLists.txt.

%!shared X, on
%! X = blobs(300, 3, 4);
%! on = {'device', merge(isempty(getenv('KLOUPE_DEVICE')), 'cpu', getenv('KLOUPE_DEVICE'))};

%!test # the scores are the definition's
%! [score, best_k, labels, details] = kloupe_score(X, 6, 'Init', 'First', 'Tolerance', 0, on{:});
%! [wanted, wanted_k, wanted_labels] = score_by_definition(X, 6);
%! assert(score, wanted, 1e-6);
%! assert({best_k, labels}, {wanted_k, wanted_labels});
%! assert(details.centroids(2, :), mean(X(labels == 2, :)), 1e-9);
%! assert(strcmp(details.device, 'cpu'), strcmp(on{2}, 'cpu'));

%!test # any numeric class gives what its doubles give
%! Y = round(2 * X) + 50;
%! for kind = {'int8', 'uint8', 'int16', 'uint16', 'int32', 'uint32', 'int64', 'uint64', 'single'}
%!     assert(kloupe_score(cast(Y, kind{1}), int8(4), on{:}), kloupe_score(Y, 4, on{:}), 1e-6);
%! end
%! assert(kloupe_score(sparse(Y), 4, on{:}), kloupe_score(Y, 4, on{:}));
%! assert(kloupe_score(X > 0, 3, on{:}), kloupe_score(double(X > 0), 3, on{:}));

%!test # a score keeps its place, whatever k are asked for or left out
%! every = kloupe_score(X, 5, 'refine', false, on{:});
%! assert(kloupe_score(X, [5; 2], 'refine', false, on{:}), every([5 2]));
%! [score, best_k, labels, details] = kloupe_score([1; 1; 5; 5], 4, on{:});
%! assert({score, best_k, details.inertia}, {[NaN 1 NaN NaN], 2, [16 0 NaN NaN]});
%! assert(details.notes{1}, 'k above 2 is left out: there are only 2 distinct rows');
%! assert(kloupe_score(X, 1, on{:}), NaN);

%!test # k-means takes its start by rows, and a skipped row has no label
%! [labels, centroids, inertia, details] = kloupe_kmeans([0 0; NaN 1; 9 20; 0 2; 11 20], 2, ...
%!                                                       'init', [9 19; 1 2], 'missing', 'skip', on{:});
%! assert({labels, centroids, inertia}, {[2; NaN; 1; 2; 1], [10 20; 0 1], 4});
%! assert({details.size, details.converged}, {[2; 2], true});

%!test # silhouettes, by any labels
%! labels = [mod(0:298, 4)' + 1; 5];
%! [values, score, details] = kloupe_silhouette(X, 10 * labels', 'metric', 'cityblock', on{:});
%! assert(values, silhouette_by_definition(X, labels, @(steps) sum(abs(steps), 2)), 1e-5);
%! assert(score, mean(values), 1e-9);
%! assert(details.cluster, (10:10:50)');
%! [values, ~, details] = kloupe_silhouette(X, labels, 'ignore', 5, on{:});
%! assert(find(isnan(values + details.neighbor)), 300);

%!test # counts keep the class, and all 64 bits
%! top = intmax('uint64');
%! [counts, values] = kloupe_count([top, 3; top, top - 1], on{:});
%! assert(counts, [1; 1; 2]);
%! assert(values, [3; top - 1; top]);
%! [counts, values, details] = kloupe_count(cat(3, [1 NaN], [3 9]), 'range', [0 3], on{:});
%! assert({[values, counts], details.outside, details.missing}, {[0 0; 1 1; 2 0; 3 1], 1, 1});
%! assert(kloupe_count([], on{:}), zeros(0, 1));

%!test # sums keep the shape
%! A = reshape(1:24, 2, 3, 4);
%! assert(kloupe_add(A, 2 * A, on{:}), 3 * A);
%! assert(kloupe_add(1, int8(A), on{:}), int8(A + 1));
%! assert(kloupe_add(int8(A), 0.5, on{:}), A + 0.5);
%! assert(kloupe_add(single(A), 0.5, on{:}), single(A + 0.5));
%! assert(kloupe_add(zeros(0, 3), 1, on{:}), zeros(0, 3));

%!test # any command runs, and counts from 0
%! [z, details] = kloupe_run('scale', X, 'method', 'minmax');
%! assert(z, (X - min(X)) ./ (max(X) - min(X)), 1e-12);
%! assert({details.kind, details.shape, details.timing.device}, {'array', int64([300; 3]), 'cpu'});
%! assert(kloupe_run('kmeans k=4', X, on{:}).labels, int32(kloupe_kmeans(X, 4, on{:}) - 1));
%! assert(kloupe_run('multiply', {int8([1 2; 3 4]), int8(3)}, on{:}), int8([3 6; 9 12]));
%! assert(size(kloupe_run('generate integers', {}, 'shape', [2 3 4])), [2 3 4]);
%! assert(kloupe_run('count', {{'b', 'a', '', 'b'}}, on{:}).value, {'a'; 'b'});

%!test # tables go through files, and named values last
%! file = [tempname() '.csv'];
%! people = struct('Name', {{'Ada'; 'Zoë'}}, 'age', [36; 7.5]);
%! kloupe_run('save', {people, file});
%! assert(kloupe_run('people = load', file), people);
%! delete(file);
%! assert(kloupe_run('select', 'people', 'where', 'age<9', 'columns', {'Name'}), struct('Name', {{'Zoë'}}));
%! kloupe_run('drop people');

%!error <row 1 has a missing value \(NaN\), in column 0.*missing=skip> kloupe_run('kmeans k=2', [1 2; NaN 3; 4 5])
%!error id=kloupe:file kloupe_run('load', 'absent.csv')
%!error <no command swep\. Did you mean sweep> kloupe_run('swep', X)
%!error <'range', \[A B\]> kloupe_count([1 Inf])
%!error <'metric', 'cosin' will not do> kloupe_score(X, 2, 'metric', 'cosin')
%!error <row 2 has a missing value \(NaN\), in column 1.*'missing', 'skip'> kloupe_score([1 2; NaN 3; 4 5], 2)
%!error <element 3 holds 2.5> kloupe_count([1 2.5; 2 3])
%!error <overflows int8, first in element 2> kloupe_add(int8([1 127]), 1)
%!error <sizes differ> kloupe_add(1:3, (1:3)')
%!error <no option replicate\. Did you mean replicates> kloupe_kmeans(X, 2, 'replicate', 2)
%!error <300 rows but 2 labels> kloupe_silhouette(X, [1 2])
%!error <pairs> kloupe_count(1, 'top')
%!error <class is cell> kloupe_kmeans(X, 2, 'seed', {1})
%!error <class is char> kloupe_score('points', 2)
%!error <complex> kloupe_score(X * i, 2)
%!error <must be a matrix> kloupe_score(ones(2, 2, 2), 2)
%!error id=kloupe:invalid kloupe_score(X, 0)
%!error id=kloupe:invalid kloupe_score([], 2)
%!error id=kloupe:device kloupe_count(1, 'device', 'gpu:99')

%!test # each has help, whose example runs
%! for name = {'score', 'kmeans', 'silhouette', 'count', 'add', 'run'}
%!     example = regexp(get_help_text(['kloupe_' name{1}]), 'Example:(.*)See also', 'tokens'){1}{1};
%!     assert(numel(evalc(example)) > 0);
%! end

%!test # calls that succeed and calls that fail give their memory back
%! big = repmat([1; 2], 2^18, 1); # 4 MiB
%! for round = 1:40
%!     kloupe_add(big, big, on{:});
%!     try, kloupe_kmeans(big, 3, 'init', big, on{:}); end
%!     used(round) = memory().ram_used_octave;
%! end
%! assert(used(end) - used(5) < 2^25);
