function pairs = as_options(caller, pairs, convert)
%AS_OPTIONS Check name-value pairs. Names become lower case, and each value that is not text goes through CONVERT.
    if mod(numel(pairs), 2) ~= 0
        fail(caller, 'invalid', 'options come in pairs of a name and a value');
    end
    for i = 1:numel(pairs)
        if isa(pairs{i}, 'string') && isscalar(pairs{i})
            pairs{i} = char(pairs{i});
        end
        if mod(i, 2) == 1 && ischar(pairs{i})
            pairs{i} = lower(pairs{i});
        elseif mod(i, 2) == 1
            fail(caller, 'invalid', 'the name of an option must be text');
        elseif ~ischar(pairs{i})
            pairs{i} = convert(caller, pairs{i}, pairs{i - 1});
        end
    end
end
