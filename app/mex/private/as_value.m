function X = as_value(caller, X, name)
%AS_VALUE X as the gateway takes it: a text, a matrix, a cell array of texts, or a struct of columns.
    if isa(X, 'string') && isscalar(X)
        X = char(X);
    elseif isa(X, 'string')
        X = cellstr(X);
    elseif isstruct(X) && isscalar(X)
        for column = fieldnames(X)'
            values = X.(column{1});
            if ischar(values)
                values = cellstr(values);
            end
            X.(column{1}) = as_value(caller, values, ['column ' column{1}]);
        end
    elseif ~(ischar(X) && size(X, 1) <= 1) && ~iscellstr(X)
        X = as_numbers(caller, X, name);
        if ndims(X) > 2
            fail(caller, 'invalid', sprintf('%s must be a matrix. Reshape it', name));
        end
    end
end
