function [C, details] = kloupe_add(A, B, varargin)
%KLOUPE_ADD Add two arrays, element by element.
%   C = KLOUPE_ADD(A, B) takes two arrays of one size, or an array and a scalar.
%   Unlike A + B, integers do not saturate or round. A sum that its class cannot
%   hold is an error. Arrays of two classes give one that holds both, so int32
%   and double give double. A scalar keeps the array's class, unless that is an
%   integer and the scalar is not whole.
%
%   [C, DETAILS] = KLOUPE_ADD(...) also gives the device, and any notes.
%
%   KLOUPE_ADD(A, B, NAME, VALUE, ...) takes 'device' and 'threads', as in
%   KLOUPE_KMEANS.
%
%   Example:
%     C = kloupe_add(single([1 2; 3 4]), 10)
%
%   See also KLOUPE_COUNT.
    me = mfilename();
    if nargin < 2
        fail(me, 'invalid', 'it takes A and B, as in kloupe_add(A, B)');
    end
    A = as_numbers(me, A, 'A');
    B = as_numbers(me, B, 'B');
    if isscalar(A) && (~isscalar(B) || isa(A, 'double'))
        [A, B] = deal(B, A);
    end
    if ~isscalar(B) && ~isequal(size(A), size(B))
        fail(me, 'invalid', sprintf('the sizes differ: %s and %s', mat2str(size(A)), mat2str(size(B))));
    elseif isscalar(B) && isinteger(A) && isfloat(B) && B == round(B) && abs(B) < 2^63
        B = int64(B);
    end
    details = run_kloupe(me, 'add', {A(:), B(:)}, varargin, {});
    C = reshape(details.value, size(A));
    details = rmfield(details, 'value');
end
