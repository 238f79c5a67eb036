"""Where TensorFlow 1.15 and 2.22.1 differ. tests/tf1/recordings/record_api.py writes this file."""


def _names(text: str) -> frozenset[str]:
    """A word that ends in a dot is the module of the words after it."""
    module, names = "", []
    for word in text.split():
        if word.endswith("."):
            module = word
        else:
            names.append(module + word)
    return frozenset(names)


# Names that no TensorFlow 2 has
TF1_ONLY = _names("""
    AUTO_REUSE AttrValue COMPILER_VERSION CXX11_ABI_FLAG ConditionalAccumulator ConditionalAccumulatorBase
        ConfigProto Dimension Event FIFOQueue FixedLenFeature FixedLenSequenceFeature FixedLengthRecordReader
        GIT_VERSION GPUOptions GRAPH_DEF_VERSION GRAPH_DEF_VERSION_MIN_CONSUMER GRAPH_DEF_VERSION_MIN_PRODUCER
        GraphDef GraphKeys GraphOptions HistogramProto IdentityReader InteractiveSession LMDBReader LogMessage
        MONOLITHIC_BUILD MetaGraphDef NameAttrList NoGradient NodeDef NotDifferentiable OpError
        OptimizerOptions PaddingFIFOQueue Print PriorityQueue QUANTIZED_DTYPES QueueBase RandomShuffleQueue
        ReaderBase RunMetadata RunOptions Session SessionLog SparseConditionalAccumulator SparseFeature
        SparseTensorValue Summary SummaryMetadata TFRecordReader TensorInfo TextLineReader VERSION
        VarLenFeature VariableScope WholeFileReader accumulate_n add_check_numerics_ops add_to_collection
        add_to_collections all_variables angle app arg_max arg_min assert_greater_equal assert_integer
        assert_less_equal assert_near assert_negative assert_non_negative assert_non_positive
        assert_none_equal assert_positive assert_proper_iterable assert_rank_at_least assert_rank_in
        assert_same_float_dtype assert_scalar assert_type assert_variables_initialized assign assign_add
        assign_sub batch_gather batch_scatter_update batch_to_space_nd betainc bincount ceil check_numerics
        cholesky cholesky_solve clip_by_average_norm colocate_with confusion_matrix conj container
        control_flow_v2_enabled convert_to_tensor_or_indexed_slices convert_to_tensor_or_sparse_tensor
        count_nonzero count_up_to create_partitioned_variables cross cumprod decode_base64 decode_compressed
        decode_csv decode_json_example decode_raw delete_session_tensor depth_to_space dequantize
        deserialize_many_sparse diag diag_part digamma dimension_at_index dimension_value
        disable_control_flow_v2 disable_eager_execution disable_resource_variables disable_tensor_equality
        disable_v2_behavior disable_v2_tensorshape distributions div div_no_nan enable_control_flow_v2
        enable_eager_execution enable_resource_variables enable_tensor_equality enable_v2_behavior
        enable_v2_tensorshape encode_base64 erf erfc expm1 extract_image_patches fake_quant_with_min_max_args
        fake_quant_with_min_max_args_gradient fake_quant_with_min_max_vars
        fake_quant_with_min_max_vars_gradient fake_quant_with_min_max_vars_per_channel
        fake_quant_with_min_max_vars_per_channel_gradient fft fft2d fft3d fixed_size_partitioner flags
        floor_div floordiv floormod get_collection get_collection_ref get_default_graph get_default_session
        get_local_variable get_seed get_session_handle get_session_tensor get_variable get_variable_scope
        gfile global_norm global_variables global_variables_initializer glorot_normal_initializer
        glorot_uniform_initializer ifft ifft2d ifft3d igamma igammac imag initialize_all_tables
        initialize_all_variables initialize_local_variables initialize_variables invert_permutation is_finite
        is_inf is_nan is_non_decreasing is_numeric_tensor is_strictly_increasing is_variable_initialized
        layers lbeta lgamma lin_space load_file_system_library local_variables local_variables_initializer log
        log1p log_sigmoid logging logical_xor make_template manip matching_files matrix_band_part
        matrix_determinant matrix_diag matrix_diag_part matrix_inverse matrix_set_diag matrix_solve
        matrix_solve_ls matrix_transpose matrix_triangular_solve min_max_variable_partitioner mod
        model_variables moving_average_variables multinomial no_regularizer op_scope orthogonal_initializer
        parse_example parse_single_example parse_single_sequence_example parse_tensor placeholder
        placeholder_with_default polygamma py_func python_io qr quantize quantize_v2 quantized_concat
        random_crop random_gamma random_normal random_poisson random_shuffle random_uniform read_file real
        reciprocal reduce_join regex_replace report_uninitialized_variables reset_default_graph
        resource_loader resource_variables_enabled reverse_v2 rint rsqrt scatter_add scatter_div scatter_max
        scatter_min scatter_mul scatter_nd_add scatter_nd_sub scatter_nd_update scatter_sub scatter_update
        segment_max segment_mean segment_min segment_prod segment_sum self_adjoint_eig self_adjoint_eigvals
        serialize_many_sparse serialize_sparse serialize_tensor set_random_seed setdiff1d space_to_depth
        sparse_add sparse_concat sparse_fill_empty_rows sparse_mask sparse_matmul sparse_maximum sparse_merge
        sparse_minimum sparse_placeholder sparse_reduce_max sparse_reduce_max_sparse sparse_reduce_sum
        sparse_reduce_sum_sparse sparse_reorder sparse_reset_shape sparse_reshape sparse_retain
        sparse_segment_mean sparse_segment_sqrt_n sparse_segment_sum sparse_slice sparse_softmax sparse_split
        sparse_tensor_dense_matmul sparse_tensor_to_dense sparse_to_dense sparse_to_indicator sparse_transpose
        spectral squared_difference string_join string_split string_strip string_to_hash_bucket
        string_to_hash_bucket_fast string_to_hash_bucket_strong string_to_number substr svd tables_initializer
        tensor_scatter_add tensor_scatter_sub tensor_scatter_update to_bfloat16 to_complex128 to_complex64
        to_double to_float to_int32 to_int64 trace trainable_variables truncated_normal
        truncated_normal_initializer uniform_unit_scaling_initializer unsorted_segment_max
        unsorted_segment_mean unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n
        unsorted_segment_sum user_ops variable_axis_size_partitioner variable_op_scope variable_scope
        variables_initializer variance_scaling_initializer verify_tensor_all_finite where_v2 wrap_function
        write_file zeta
    data. get_output_classes get_output_shapes get_output_types make_initializable_iterator
        make_one_shot_iterator
    debugging. is_finite is_inf is_nan is_non_decreasing is_strictly_increasing
    distribute. get_loss_reduction
    dtypes. as_string
    errors. error_code_from_exception_type exception_type_from_error_code raise_exception_on_not_ok_status
    feature_column. input_layer linear_model shared_embedding_columns
    graph_util. convert_variables_to_constants extract_sub_graph must_run_on_cpu remove_training_nodes
        tensor_shape_from_node_def_name
    image. extract_image_patches resize_area resize_bicubic resize_bilinear resize_image_with_crop_or_pad
        resize_image_with_pad resize_images resize_nearest_neighbor transpose_image
    initializers. global_variables local_variables tables_initializer uniform_unit_scaling variables
    io. PaddingFIFOQueue PriorityQueue QueueBase RandomShuffleQueue TFRecordCompressionType tf_record_iterator
    keras.backend. get_session set_session
    keras.initializers. normal uniform
    keras.layers. CuDNNGRU CuDNNLSTM
    keras.losses. cosine cosine_proximity
    keras.metrics. cosine cosine_proximity
    linalg. transpose
    lite. OpHint TocoConverter constants toco_convert
    losses. absolute_difference add_loss compute_weighted_loss cosine_distance get_losses
        get_regularization_loss get_regularization_losses get_total_loss hinge_loss huber_loss log_loss
        mean_pairwise_squared_error sigmoid_cross_entropy softmax_cross_entropy sparse_softmax_cross_entropy
    metrics. accuracy auc average_precision_at_k false_negatives false_negatives_at_thresholds false_positives
        false_positives_at_thresholds mean mean_cosine_distance mean_iou mean_per_class_accuracy
        mean_relative_error mean_tensor percentage_below precision precision_at_k precision_at_thresholds
        precision_at_top_k recall recall_at_k recall_at_thresholds recall_at_top_k root_mean_squared_error
        sensitivity_at_specificity sparse_average_precision_at_k sparse_precision_at_k
        specificity_at_sensitivity true_negatives true_negatives_at_thresholds true_positives
        true_positives_at_thresholds
    nn. avg_pool_v2 bidirectional_dynamic_rnn conv2d_backprop_filter conv2d_backprop_input
        conv3d_backprop_filter conv3d_backprop_filter_v2 ctc_beam_search_decoder_v2 ctc_loss_v2
        depthwise_conv2d_native depthwise_conv2d_native_backprop_filter depthwise_conv2d_native_backprop_input
        dynamic_rnn fused_batch_norm log_uniform_candidate_sampler max_pool_v2 quantized_avg_pool
        quantized_conv2d quantized_max_pool quantized_relu_x raw_rnn relu_layer rnn_cell
        softmax_cross_entropy_with_logits_v2 static_bidirectional_rnn static_rnn static_state_saving_rnn
        uniform_candidate_sampler xw_plus_b
    profiler. AdviceProto GraphNodeProto MultiGraphNodeProto OpLogProto ProfileOptionBuilder Profiler advise
        profile write_op_log
    ragged. RaggedTensorValue constant_value placeholder
    random. get_seed multinomial set_random_seed stateless_multinomial
    saved_model. Builder LEGACY_INIT_OP_KEY MAIN_OP_KEY build_signature_def build_tensor_info builder
        classification_signature_def constants get_tensor_from_tensor_info is_valid_signature load_v2 loader
        main_op main_op_with_restore maybe_saved_model_directory predict_signature_def
        regression_signature_def signature_constants signature_def_utils simple_save tag_constants utils
    sets. set_difference set_intersection set_size set_union
    sparse. SparseConditionalAccumulator matmul merge placeholder reduce_max_sparse reduce_sum_sparse
    summary. Event FileWriter FileWriterCache SessionLog Summary SummaryDescription TaggedRunMetadata
        all_v2_summary_ops get_summary_description initialize merge merge_all tensor_summary
    test. StubOutForTesting compute_gradient_error get_temp_dir mock test_src_dir_path
    tpu. CrossShardOptimizer batch_parallel bfloat16_scope core cross_replica_sum initialize_system
        outside_compilation replicate rewrite shard shutdown_system
    train. AdadeltaOptimizer AdagradDAOptimizer AdagradOptimizer AdamOptimizer CheckpointSaverHook
        CheckpointSaverListener ChiefSessionCreator FeedFnHook FinalOpsHook FtrlOptimizer GlobalStepWaiterHook
        GradientDescentOptimizer LoggingTensorHook LooperThread MomentumOptimizer MonitoredSession
        MonitoredTrainingSession NanLossDuringTrainingError NanTensorHook NewCheckpointReader Optimizer
        ProfilerHook ProximalAdagradOptimizer ProximalGradientDescentOptimizer QueueRunner RMSPropOptimizer
        Saver SaverDef Scaffold SecondOrStepTimer Server SessionCreator SessionManager SessionRunArgs
        SessionRunContext SessionRunHook SessionRunValues SingularMonitoredSession StepCounterHook
        StopAtStepHook SummarySaverHook Supervisor SyncReplicasOptimizer VocabInfo WorkerSessionCreator
        add_queue_runner assert_global_step basic_train_loop batch batch_join checkpoint_exists cosine_decay
        cosine_decay_restarts create_global_step do_quantize_training_on_graphdef exponential_decay
        export_meta_graph generate_checkpoint_state_proto get_checkpoint_mtimes get_global_step
        get_or_create_global_step global_step import_meta_graph init_from_checkpoint input_producer
        inverse_time_decay limit_epochs linear_cosine_decay match_filenames_once maybe_batch maybe_batch_join
        maybe_shuffle_batch maybe_shuffle_batch_join natural_exp_decay noisy_linear_cosine_decay
        piecewise_constant piecewise_constant_decay polynomial_decay queue_runner range_input_producer
        remove_checkpoint replica_device_setter sdca_fprint sdca_optimizer sdca_shrink_l1 shuffle_batch
        shuffle_batch_join slice_input_producer start_queue_runners string_input_producer summary_iterator
        update_checkpoint_state warm_start write_graph
""")

# Names that 1.15 lacks
TF2_ONLY = _names("""
    NoneTensorSpec approx_top_k autodiff check_pinned conv conv2d_backprop_filter_v2 conv2d_backprop_input_v2
        dtensor eig eigvals fftnd get_current_name_scope ifftnd inside_function irfftnd is_symbolic_tensor
        mlir optimizers ragged_fill_empty_rows ragged_fill_empty_rows_grad random_index_shuffle rfftnd
        security tensor_scatter_nd_max tensor_scatter_nd_min type_spec_from_value types
    config. LogicalDevice LogicalDeviceConfiguration PhysicalDevice experimental_functions_run_eagerly
        functions_run_eagerly get_logical_device_configuration get_visible_devices list_logical_devices
        list_physical_devices run_functions_eagerly set_logical_device_configuration set_visible_devices
    config.experimental. ClusterDeviceFilters disable_mlir_bridge enable_mlir_bridge enable_op_determinism
        enable_tensor_float_32_execution get_device_details get_memory_info get_memory_usage
        reset_memory_stats tensor_float_32_execution_enabled
    data. AUTOTUNE INFINITE_CARDINALITY IteratorSpec NumpyIterator ThreadingOptions UNKNOWN_CARDINALITY
    data.experimental. AutoShardPolicy AutotuneAlgorithm AutotuneOptions DatasetInitializer
        ExternalStatePolicy SHARD_HINT ServiceOptions assert_cardinality at dense_to_ragged_batch
        distributed_save enable_debug_mode from_list get_model_proto index_table_from_dataset load
        pad_to_cardinality save service snapshot table_from_dataset
    debugging. disable_check_numerics disable_traceback_filtering enable_check_numerics
        enable_traceback_filtering experimental is_traceback_filtering_enabled
    distribute. DistributedDataset DistributedIterator DistributedValues InputOptions
        MultiWorkerMirroredStrategy ParameterServerStrategy RunOptions TPUStrategy coordinator
    distribute.cluster_resolver. KubernetesExecutableLocation
    distribute.experimental. CollectiveHints CommunicationImplementation CommunicationOptions
        PreemptionCheckpointHandler PreemptionWatcher TerminationConfig ValueContext coordinator partitioners
        rpc
    dtypes. experimental
    errors. OperatorNotAllowedInGraphError
    experimental. BatchableExtensionType DynamicRaggedShape ExtensionType ExtensionTypeBatchEncoder
        ExtensionTypeSpec Optional RowPartition StructuredTensor async_clear_error async_scope
        dispatch_for_api dispatch_for_binary_elementwise_apis dispatch_for_binary_elementwise_assert_apis
        dispatch_for_unary_elementwise_apis dlpack dtensor enable_strict_mode extension_type float4_e2m1fn
        float8_e4m3b11fnuz float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz int2 int4 numpy
        register_filesystem_plugin tensorrt uint2 uint4 unregister_dispatch_for
    feature_column. shared_embeddings
    image. decode_jxl decode_webp generate_bounding_box_proposals resize_with_pad stateless_random_brightness
        stateless_random_contrast stateless_random_crop stateless_random_flip_left_right
        stateless_random_flip_up_down stateless_random_hue stateless_random_jpeg_quality
        stateless_random_saturation stateless_sample_distorted_bounding_box
    initializers. Constant GlorotNormal GlorotUniform HeNormal HeUniform Identity IdentityInitializer
        Initializer LecunNormal LecunUniform Ones Orthogonal OrthogonalInitializer RandomNormal RandomUniform
        STFT STFTInitializer TruncatedNormal VarianceScaling Zeros deserialize get serialize stft
    io. RaggedFeature decode_jxl decode_webp encode_png
    io.gfile. get_registered_schemes join
    keras. DTypePolicy FloatDTypePolicy Function Initializer InputSpec KerasTensor Layer Loss Metric Operation
        Optimizer Quantizer Regularizer RematScope StatelessScope SymbolicScope Variable config device
        distillation distribution dtensor dtype_policies export legacy name_scope ops protobuf quantizers
        random remat saving src tree version visualization
    keras.activations. celu gelu glu hard_shrink hard_silu hard_swish hard_tanh leaky_relu log_sigmoid
        log_softmax mish relu6 silu soft_shrink sparse_plus sparse_sigmoid sparsemax squareplus swish
        tanh_shrink threshold
    keras.applications. ConvNeXtBase ConvNeXtLarge ConvNeXtSmall ConvNeXtTiny ConvNeXtXLarge EfficientNetB0
        EfficientNetB1 EfficientNetB2 EfficientNetB3 EfficientNetB4 EfficientNetB5 EfficientNetB6
        EfficientNetB7 EfficientNetV2B0 EfficientNetV2B1 EfficientNetV2B2 EfficientNetV2B3 EfficientNetV2L
        EfficientNetV2M EfficientNetV2S MobileNetV3Large MobileNetV3Small RegNetX002 RegNetX004 RegNetX006
        RegNetX008 RegNetX016 RegNetX032 RegNetX040 RegNetX064 RegNetX080 RegNetX120 RegNetX160 RegNetX320
        RegNetY002 RegNetY004 RegNetY006 RegNetY008 RegNetY016 RegNetY032 RegNetY040 RegNetY064 RegNetY080
        RegNetY120 RegNetY160 RegNetY320 ResNetRS101 ResNetRS152 ResNetRS200 ResNetRS270 ResNetRS350
        ResNetRS420 ResNetRS50 convnext efficientnet efficientnet_v2 mobilenet_v3 regnet resnet_rs
    keras.backend. binary_focal_crossentropy categorical_focal_crossentropy depthwise_conv2d experimental
        is_float_dtype is_int_dtype is_keras_tensor random_bernoulli result_type standardize_dtype
    keras.callbacks. BackupAndRestore CallbackList OrbaxCheckpoint SidecarEvaluatorModelExport SwapEMAWeights
        experimental
    keras.datasets. california_housing
    keras.datasets.reuters. get_label_names
    keras.experimental. SidecarEvaluator
    keras.initializers. GlorotNormal GlorotUniform HeNormal HeUniform IdentityInitializer LecunNormal
        LecunUniform OrthogonalInitializer STFT STFTInitializer stft variance_scaling
    keras.layers. AdaptiveAveragePooling1D AdaptiveAveragePooling2D AdaptiveAveragePooling3D
        AdaptiveMaxPooling1D AdaptiveMaxPooling2D AdaptiveMaxPooling3D AugMix AutoContrast CategoryEncoding
        CenterCrop ContrastLimitedAdaptiveHistogramEqualization Conv1DTranspose ConvLSTM1D ConvLSTM3D
        Convolution1DTranspose CutMix DepthwiseConv1D Discretization EinsumDense Equalization FlaxLayer
        GroupNormalization GroupQueryAttention GroupedQueryAttention HashedCrossing Hashing Identity
        IntegerLookup JaxLayer MaxNumBoundingBoxes MelSpectrogram MixUp Mosaic MultiHeadAttention
        Normalization Pipeline RMSNormalization RandAugment RandomBrightness RandomColorDegeneration
        RandomColorJitter RandomContrast RandomCrop RandomElasticTransform RandomErasing RandomFlip
        RandomGaussianBlur RandomGrayscale RandomHeight RandomHue RandomInvert RandomPerspective
        RandomPosterization RandomRotation RandomSaturation RandomSharpness RandomShear RandomTranslation
        RandomWidth RandomZoom Rescaling Resizing ReversibleEmbedding STFTSpectrogram Solarization
        SpectralNormalization StringLookup TFSMLayer TernaryDense TextVectorization TorchModuleWrapper
        UnitNormalization experimental
    keras.losses. BinaryFocalCrossentropy CTC CategoricalFocalCrossentropy CategoricalGeneralizedCrossEntropy
        Circle Dice Reduction SparseCategoricalFocalCrossentropy Tversky binary_focal_crossentropy
        categorical_focal_crossentropy categorical_generalized_cross_entropy circle ctc dice huber
        kl_divergence log_cosh sparse_categorical_focal_crossentropy tversky
    keras.metrics. BinaryIoU ConcordanceCorrelation F1Score FBetaScore IoU MeanMetricWrapper OneHotIoU
        OneHotMeanIoU PearsonCorrelation PrecisionAtRecall R2Score RecallAtPrecision binary_focal_crossentropy
        categorical_focal_crossentropy categorical_hinge concordance_correlation experimental huber
        kl_divergence log_cosh logcosh pearson_correlation
    keras.mixed_precision. DTypePolicy LossScaleOptimizer Policy dtype_policy global_policy set_dtype_policy
        set_global_policy
    keras.models. experimental
    keras.optimizers. Adafactor AdamW Lamb Lion LossScaleOptimizer MultiOptimizer Muon OptimizerMap
        ScheduleFreeAdamW experimental legacy
    keras.optimizers.schedules. CosineDecay CosineDecayRestarts
    keras.preprocessing. image_dataset_from_directory text_dataset_from_directory
        timeseries_dataset_from_array
    keras.preprocessing.image. smart_resize
    keras.preprocessing.text. tokenizer_from_json
    keras.regularizers. L1 L2 OrthogonalRegularizer orthogonal_regularizer
    keras.utils. Config FeatureSpace PyDataset SidecarEvaluator StepsPerExecutionTuner TimedThread
        array_to_img audio_dataset_from_directory bounding_boxes clear_session disable_interactive_logging
        enable_interactive_logging experimental get_registered_name get_registered_object
        image_dataset_from_directory img_to_array is_interactive_logging_enabled is_keras_tensor legacy
        load_img pack_x_y_sample_weight pad_sequences register_keras_serializable save_img set_random_seed
        split_dataset standardize_dtype text_dataset_from_directory timeseries_dataset_from_array to_ordinal
        unpack_x_y_sample_weight warmstart_embedding_matrix
    keras.wrappers. SKLearnClassifier SKLearnRegressor SKLearnTransformer
    linalg. LinearOperatorBlockLowerTriangular LinearOperatorPermutation LinearOperatorTridiag
        banded_triangular_solve eig eigh_tridiagonal eigvals experimental lu_matrix_inverse lu_reconstruct
        lu_solve
    lite.experimental. Analyzer OpResolverType QuantizationDebugOptions QuantizationDebugger authoring
    lookup.experimental. MutableHashTable
    losses. BinaryCrossentropy BinaryFocalCrossentropy CTC CategoricalCrossentropy
        CategoricalFocalCrossentropy CategoricalGeneralizedCrossEntropy CategoricalHinge Circle
        CosineSimilarity Dice Hinge Huber KLD KLDivergence LogCosh Loss MAE MAPE MSE MSLE MeanAbsoluteError
        MeanAbsolutePercentageError MeanSquaredError MeanSquaredLogarithmicError Poisson
        SparseCategoricalCrossentropy SparseCategoricalFocalCrossentropy SquaredHinge Tversky
        binary_crossentropy binary_focal_crossentropy categorical_crossentropy categorical_focal_crossentropy
        categorical_generalized_cross_entropy categorical_hinge circle cosine_similarity ctc deserialize dice
        get hinge huber kl_divergence kld kullback_leibler_divergence log_cosh logcosh mae mape
        mean_absolute_error mean_absolute_percentage_error mean_squared_logarithmic_error mse msle poisson
        serialize sparse_categorical_crossentropy sparse_categorical_focal_crossentropy squared_hinge tversky
    math. approx_max_k approx_min_k erfcinv erfinv ndtri sobol_sample special xlog1py
    metrics. AUC Accuracy BinaryAccuracy BinaryCrossentropy BinaryIoU CategoricalAccuracy
        CategoricalCrossentropy CategoricalHinge ConcordanceCorrelation CosineSimilarity F1Score FBetaScore
        FalseNegatives FalsePositives Hinge IoU KLD KLDivergence LogCoshError MAE MAPE MSE MSLE Mean
        MeanAbsoluteError MeanAbsolutePercentageError MeanIoU MeanMetricWrapper MeanRelativeError
        MeanSquaredError MeanSquaredLogarithmicError MeanTensor Metric OneHotIoU OneHotMeanIoU
        PearsonCorrelation Poisson Precision PrecisionAtRecall R2Score Recall RecallAtPrecision
        RootMeanSquaredError SensitivityAtSpecificity SparseCategoricalAccuracy SparseCategoricalCrossentropy
        SparseTopKCategoricalAccuracy SpecificityAtSensitivity SquaredHinge Sum TopKCategoricalAccuracy
        TrueNegatives TruePositives binary_accuracy binary_crossentropy binary_focal_crossentropy
        categorical_accuracy categorical_crossentropy categorical_focal_crossentropy categorical_hinge
        concordance_correlation deserialize experimental get hinge huber kl_divergence kld
        kullback_leibler_divergence log_cosh logcosh mae mape mean_absolute_percentage_error
        mean_squared_logarithmic_error mse msle pearson_correlation poisson serialize
        sparse_categorical_accuracy sparse_categorical_crossentropy sparse_top_k_categorical_accuracy
        squared_hinge top_k_categorical_accuracy
    nn. RNNCellDeviceWrapper RNNCellDropoutWrapper RNNCellResidualWrapper approx_max_k approx_min_k
        experimental gelu isotonic_regression silu
    profiler. experimental
    quantization. experimental quantize_and_dequantize_v2
    ragged. cross cross_hashed
    random. Algorithm Generator create_rng_state fold_in get_global_generator set_global_generator set_seed
        split stateless_binomial stateless_gamma stateless_parameterized_truncated_normal stateless_poisson
    random.experimental. Algorithm index_shuffle stateless_fold_in stateless_shuffle stateless_split
    saved_model. Asset DEBUG_DIRECTORY DEBUG_INFO_FILENAME_PB LoadOptions SaveOptions
    saved_model.experimental. Fingerprint TrackableResource VariablePolicy read_fingerprint
    signal. fftnd ifftnd inverse_mdct irfftnd kaiser_bessel_derived_window kaiser_window mdct rfftnd
        vorbis_window
    sparse. bincount map_values sampled_addmm
    summary. SummaryWriter create_file_writer create_noop_writer experimental flush graph record_if
        should_record_summaries trace_export trace_off trace_on write
    sysconfig. CXX_VERSION get_build_info
    test. disable_with_predicate experimental is_built_with_xla is_cpu_target_available
        with_eager_op_as_function
    tpu. XLAOptions
    tpu.experimental. DeviceOrderMode HardwareFeature TPUSystemMetadata Topology embedding shutdown_tpu_system
    train. CheckpointOptions CheckpointView TrackableView
    train.experimental. MaxShardSizePolicy ShardByTaskPolicy ShardableTensor ShardingCallback
""")

# Names that outlived 1.15, and are gone today
REMOVED = _names("""
    pywrap_tensorflow
    config. experimental_list_devices
    data.experimental. CheckpointInputPipelineHook DatasetStructure MapVectorizationOptions OptionalStructure
        RaggedTensorStructure SparseTensorStructure StatsAggregator StatsOptions Structure
        TensorArrayStructure TensorStructure bytes_produced_stats latency_stats
        map_and_batch_with_legacy_function
    experimental. output_all_intermediates
    keras. estimator experimental
    keras.backend. function in_test_phase in_train_phase learning_phase learning_phase_scope local_conv1d
        local_conv2d manual_variable_initialization normalize_batch_in_training placeholder print_tensor
        random_binomial reset_uids set_learning_phase
    keras.callbacks. BaseLogger
    keras.constraints. RadialConstraint radial_constraint
    keras.layers. AbstractRNNCell DenseFeatures LocallyConnected1D LocallyConnected2D
    keras.losses. mean_absolute_error mean_absolute_percentage_error mean_squared_error
        mean_squared_logarithmic_error
    keras.metrics. MeanRelativeError MeanTensor mean_absolute_error mean_absolute_percentage_error
        mean_squared_error mean_squared_logarithmic_error
    keras.mixed_precision. experimental
    keras.models. model_from_config model_from_yaml
    keras.utils. GeneratorEnqueuer HDF5Matrix OrderedEnqueuer SequenceEnqueuer convert_all_kernels_in_model
        multi_gpu_model
    keras.wrappers. scikit_learn
    lite.experimental. convert_op_hints_to_stubs get_potentially_supported_ops nn
    losses. mean_squared_error
    metrics. mean_absolute_error mean_squared_error
    saved_model.experimental. save
    tpu.experimental. AdagradParameters AdamParameters StochasticGradientDescentParameters embedding_column
        shared_embedding_columns
    train.experimental. DynamicLossScale FixedLossScale LossScale MixedPrecisionLossScaleOptimizer
        disable_mixed_precision_graph_rewrite enable_mixed_precision_graph_rewrite
""")

# Names of 1.15, Keras' aside, that today's tensorflow.compat.v1 lacks
NOT_IN_COMPAT = _names("""
    pywrap_tensorflow
    config. experimental_list_devices
    data.experimental. CheckpointInputPipelineHook MapVectorizationOptions StatsAggregator StatsOptions
        bytes_produced_stats latency_stats
    layers. AveragePooling1D AveragePooling2D AveragePooling3D BatchNormalization Conv1D Conv2D
        Conv2DTranspose Conv3D Conv3DTranspose Dense Dropout Flatten InputSpec Layer MaxPooling1D MaxPooling2D
        MaxPooling3D SeparableConv1D SeparableConv2D average_pooling1d average_pooling2d average_pooling3d
        batch_normalization conv1d conv2d conv2d_transpose conv3d conv3d_transpose dense dropout experimental
        flatten max_pooling1d max_pooling2d max_pooling3d separable_conv1d separable_conv2d
    lite.experimental. get_potentially_supported_ops nn
    nn.rnn_cell. BasicLSTMCell BasicRNNCell DeviceWrapper DropoutWrapper GRUCell LSTMCell LSTMStateTuple
        MultiRNNCell RNNCell ResidualWrapper
    tpu.experimental. AdagradParameters AdamParameters StochasticGradientDescentParameters
""")

# function:keyword, where only 1.15 takes it
TF1_KEYWORDS = _names("""
    OptionalSpec:value_structure RaggedTensor:cached_nrows RaggedTensor:cached_row_lengths
        RaggedTensor:cached_value_rowids RaggedTensor:row_splits Variable:collections Variable:expected_shape
        Variable:use_resource argmax:dimension argmin:dimension assert_equal:data assert_greater:data
        assert_less:data assert_rank:data assert_rank:summarize batch_to_space:block_size cond:fn1 cond:fn2
        cond:strict constant:verify_shape constant_initializer:dtype constant_initializer:verify_shape
        convert_to_tensor:preferred_dtype device:device_name_or_function expand_dims:dim
        gradients:colocate_gradients_with_ops hessians:colocate_gradients_with_ops name_scope:default_name
        name_scope:values norm:keep_dims ones_like:optimize ones_like:tensor random_normal_initializer:dtype
        random_uniform_initializer:dtype reduce_all:keep_dims reduce_all:reduction_indices
        reduce_any:keep_dims reduce_any:reduction_indices reduce_logsumexp:keep_dims
        reduce_logsumexp:reduction_indices reduce_max:keep_dims reduce_max:reduction_indices
        reduce_mean:keep_dims reduce_mean:reduction_indices reduce_min:keep_dims reduce_min:reduction_indices
        reduce_prod:keep_dims reduce_prod:reduction_indices reduce_sum:keep_dims reduce_sum:reduction_indices
        reverse_sequence:batch_dim reverse_sequence:seq_dim space_to_batch:block_size squeeze:squeeze_dims
        while_loop:return_same_structure zeros_like:optimize zeros_like:tensor
    autograph. to_code:arg_types to_code:arg_values to_code:indentation to_graph:arg_types to_graph:arg_values
    debugging. assert_all_finite:msg assert_all_finite:t assert_equal:data assert_greater:data
        assert_greater_equal:data assert_less:data assert_less_equal:data assert_near:data
        assert_negative:data assert_non_negative:data assert_non_positive:data assert_none_equal:data
        assert_positive:data assert_rank:data assert_rank:summarize assert_rank_at_least:data
        assert_rank_at_least:summarize assert_rank_in:data assert_rank_in:summarize
    errors. UnknownError:error_code
    image. crop_and_resize:box_ind extract_glimpse:uniform_noise resize:align_corners
        sample_distorted_bounding_box:seed2
    io. decode_raw:bytes
    linalg. norm:keep_dims
    lite. TFLiteConverter:experimental_debug_info_func TFLiteConverter:graph_def
        TFLiteConverter:input_arrays_with_shape TFLiteConverter:input_tensors TFLiteConverter:output_arrays
        TFLiteConverter:output_tensors
    math. argmax:dimension argmin:dimension count_nonzero:input_tensor count_nonzero:keep_dims
        count_nonzero:reduction_indices log_softmax:dim reduce_all:keep_dims reduce_all:reduction_indices
        reduce_any:keep_dims reduce_any:reduction_indices reduce_logsumexp:keep_dims
        reduce_logsumexp:reduction_indices reduce_max:keep_dims reduce_max:reduction_indices
        reduce_mean:keep_dims reduce_mean:reduction_indices reduce_min:keep_dims reduce_min:reduction_indices
        reduce_prod:keep_dims reduce_prod:reduction_indices reduce_sum:keep_dims reduce_sum:reduction_indices
        softmax:dim
    nn. avg_pool2d:value avg_pool:value batch_norm_with_global_normalization:m
        batch_norm_with_global_normalization:t batch_norm_with_global_normalization:v conv1d:use_cudnn_on_gpu
        conv1d:value conv2d:filter conv2d:use_cudnn_on_gpu conv2d_transpose:filter conv2d_transpose:value
        conv3d:filter conv3d_transpose:filter conv3d_transpose:value convolution:dilation_rate
        convolution:filter ctc_beam_search_decoder:merge_repeated ctc_loss:ctc_merge_repeated
        ctc_loss:ignore_longer_outputs_than_inputs ctc_loss:inputs ctc_loss:preprocess_collapse_repeated
        ctc_loss:sequence_length ctc_loss:time_major depthwise_conv2d:rate dilation2d:filter dilation2d:rates
        dropout:keep_prob embedding_lookup:partition_strategy embedding_lookup:validate_indices
        embedding_lookup_sparse:partition_strategy erosion2d:kernel erosion2d:rates
        fractional_avg_pool:deterministic fractional_avg_pool:seed2 fractional_max_pool:deterministic
        fractional_max_pool:seed2 log_softmax:dim max_pool:value max_pool_with_argmax:Targmax
        moments:keep_dims nce_loss:partition_strategy pool:dilation_rate
        safe_embedding_lookup_sparse:partition_strategy sampled_softmax_loss:partition_strategy
        separable_conv2d:rate softmax:dim softmax_cross_entropy_with_logits:dim space_to_batch:block_size
        sufficient_statistics:keep_dims weighted_cross_entropy_with_logits:targets weighted_moments:keep_dims
    saved_model. load:import_scope load:sess
    sparse. add:thresh concat:concat_dim concat:expand_nonconcat_dim reduce_max:keep_dims
        reduce_max:reduction_axes reduce_sum:keep_dims reduce_sum:reduction_axes split:keyword_required
        split:split_dim
    strings. reduce_join:keep_dims reduce_join:reduction_indices split:result_type split:source
        to_hash_bucket:string_tensor to_number:string_tensor
    summary. audio:collections audio:family audio:tensor histogram:collections histogram:family
        histogram:values image:collections image:family image:tensor scalar:collections scalar:family
        scalar:tensor text:collections text:tensor
    test. assert_equal_graph_def:checkpoint_v2 assert_equal_graph_def:hash_table_shared_name
        compute_gradient:extra_feed_dict compute_gradient:init_targets compute_gradient:x_init_value
        compute_gradient:x_shape compute_gradient:y compute_gradient:y_shape
""")

# function:keyword, where only today's takes it
TF2_KEYWORDS = _names("""
    DType:handle_data OptionalSpec:element_spec RaggedTensor:row_partition RaggedTensorSpec:flat_values_spec
        Variable:experimental_enable_variable_lifting constant_initializer:support_partition
        device:device_name fill:layout function:experimental_attributes
        function:experimental_follow_type_hints function:experimental_implements function:jit_compile
        function:reduce_retracing gather_nd:bad_indices_policy linspace:axis map_fn:fn_output_signature
        matmul:grad_a matmul:grad_b matmul:output_type
        nondifferentiable_batch_function:enable_large_batch_splitting numpy_function:stateful ones:layout
        ones_like:input ones_like:layout scatter_nd:bad_indices_policy
        tensor_scatter_nd_add:bad_indices_policy tensor_scatter_nd_sub:bad_indices_policy
        vectorized_map:fallback_to_while_loop vectorized_map:warn zeros:layout zeros_like:input
        zeros_like:layout
    data. FixedLengthRecordDataset:name TFRecordDataset:name TextLineDataset:name
    distribute.cluster_resolver. KubernetesClusterResolver:executable_location
    dtypes. DType:handle_data
    feature_column. categorical_column_with_vocabulary_file:file_format
        embedding_column:use_safe_embedding_lookup
    image. adjust_jpeg_quality:dct_method extract_glimpse:noise
        non_max_suppression_padded:canonicalized_coordinates non_max_suppression_padded:sorted_input
        non_max_suppression_padded:tile_size resize:antialias ssim:return_index_map
    io. decode_raw:fixed_length
    linalg. LinearOperator:parameters diag:align diag_part:align matmul:grad_a matmul:grad_b
        matmul:output_type set_diag:align tridiagonal_solve:perturb_singular
    lite. Interpreter:experimental_compress_quantization_zero_points
        Interpreter:experimental_default_delegate_latest_features
        Interpreter:experimental_disable_delegate_clustering
        Interpreter:experimental_disable_delegate_node_fusion
        Interpreter:experimental_force_delegate_node_profiling Interpreter:experimental_op_resolver_type
        Interpreter:experimental_preserve_all_tensors Interpreter:num_threads TFLiteConverter:funcs
        TFLiteConverter:trackable_obj TargetSpec:experimental_select_user_tf_ops
        TargetSpec:experimental_supported_backends
    lookup. StaticHashTable:experimental_is_anonymous StaticVocabularyTable:experimental_is_anonymous
        TextFileInitializer:value_index_offset
    math. bincount:axis bincount:binary_output bincount:name top_k:index_type
    nn. ctc_greedy_decoder:blank_index ctc_loss:blank_index ctc_loss:label_length ctc_loss:logit_length
        ctc_loss:logits_time_major ctc_loss:name ctc_loss:unique dilation2d:data_format
        embedding_lookup_sparse:allow_fast_lookup erosion2d:data_format erosion2d:dilations erosion2d:filters
        safe_embedding_lookup_sparse:allow_fast_lookup swish:beta top_k:index_type
    quantization. dequantize:axis dequantize:dtype dequantize:narrow_range quantize:axis
        quantize:ensure_minimum_range quantize:narrow_range quantize_and_dequantize:axis
    random. stateless_normal:alg stateless_truncated_normal:alg stateless_uniform:alg
    saved_model. save:options
    sparse. cross:separator reduce_max:name reduce_max:output_is_sparse reduce_sum:name
        reduce_sum:output_is_sparse segment_mean:sparse_gradient segment_sqrt_n:sparse_gradient
        segment_sum:sparse_gradient
    summary. audio:data audio:description audio:encoding audio:step histogram:buckets histogram:data
        histogram:description histogram:step image:data image:description image:step scalar:data
        scalar:description scalar:step text:data text:description text:step
    test. compute_gradient:f
    train. CheckpointManager:checkpoint_interval CheckpointManager:init_fn
        CheckpointManager:last_checkpoint_step CheckpointManager:step_counter
""")

# function:position, of the first argument that is another parameter in each
OTHER_POSITIONS = _names("""
    OptionalSpec:0 RaggedTensor:1 Variable:2 argmax:2 argmin:2 assert_equal:2 assert_greater:2 assert_less:2
        assert_rank:2 batch_to_space:1 boolean_mask:2 cond:3 constant_initializer:1 convert_to_tensor:2
        function:3 gather:3 gather_nd:2 gradients:4 hessians:2 matmul:8 numpy_function:3 ones_like:3 pad:3
        scatter_nd:3 shape:1 size:1 space_to_batch:1 tensor_scatter_nd_add:3 tensor_scatter_nd_sub:3
        transpose:2 tuple:1 while_loop:7 zeros_like:3
    autograph. to_code:2 to_graph:2
    autograph.experimental. set_loop_options:1
    config.experimental. set_virtual_device_configuration:1
    debugging. assert_equal:2 assert_greater:2 assert_greater_equal:2 assert_less:2 assert_less_equal:2
        assert_near:4 assert_negative:1 assert_non_negative:1 assert_non_positive:1 assert_none_equal:2
        assert_positive:1 assert_rank:2 assert_rank_at_least:2 assert_rank_in:2 assert_scalar:1
    distribute.experimental. TPUStrategy:1
    feature_column. categorical_column_with_vocabulary_file:3
    image. adjust_jpeg_quality:2 draw_bounding_boxes:2 extract_glimpse:5 resize:3
        sample_distorted_bounding_box:3
    io. decode_csv:4 decode_raw:3 parse_example:2 parse_single_example:2 serialize_many_sparse:1
        serialize_sparse:1
    linalg. matmul:8
    lite. TFLiteConverter:0
    math. argmax:2 argmin:2 confusion_matrix:3 in_top_k:0 top_k:3
    nn. batch_norm_with_global_normalization:1 conv1d:4 conv2d:4 conv2d_transpose:6 conv3d_transpose:6
        convolution:2 crelu:1 ctc_loss:2 depth_to_space:2 depthwise_conv2d:4 dilation2d:3 dropout:1
        embedding_lookup:2 embedding_lookup_sparse:3 erosion2d:3 fractional_avg_pool:4 fractional_max_pool:4
        in_top_k:0 max_pool_with_argmax:5 moments:3 nce_loss:9 pool:3 safe_embedding_lookup_sparse:5
        sampled_softmax_loss:9 separable_conv2d:5 sigmoid_cross_entropy_with_logits:0
        softmax_cross_entropy_with_logits:0 space_to_batch:1 space_to_depth:2
        sparse_softmax_cross_entropy_with_logits:0 top_k:3 weighted_moments:3
    random. poisson:0
    random.experimental. create_rng_state:1
    saved_model. load:0
    sparse. concat:2 reduce_max:3 reduce_sum:3 segment_mean:3 segment_sqrt_n:3 segment_sum:3 split:0
    strings. length:1 split:3 substr:3
    summary. audio:1 histogram:1 image:1 scalar:1 text:1
    test. assert_equal_graph_def:0 compute_gradient:0
""")

# Names that have a parameter with another default in each
OTHER_DEFAULTS = _names("""
    random_normal_initializer random_uniform_initializer
    autograph.experimental. set_loop_options
    distribute.experimental. MultiWorkerMirroredStrategy
    image. crop_and_resize resize
    initializers. constant random_normal random_uniform truncated_normal
    keras.activations. relu
    keras.backend. relu
    keras.callbacks. ReduceLROnPlateau TensorBoard
    keras.initializers. Constant constant
    keras.layers. AveragePooling1D AveragePooling2D AveragePooling3D AvgPool1D AvgPool2D AvgPool3D ConvLSTM2D
        GRU GRUCell LSTM LSTMCell PReLU ReLU ZeroPadding3D dot
    keras.losses. BinaryCrossentropy CategoricalCrossentropy CategoricalHinge CosineSimilarity Hinge Huber
        KLDivergence LogCosh Loss MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredError
        MeanSquaredLogarithmicError Poisson SparseCategoricalCrossentropy SquaredHinge binary_crossentropy
        categorical_crossentropy
    keras.metrics. KLDivergence binary_crossentropy categorical_crossentropy
    keras.preprocessing.image. apply_affine_transform
    keras.regularizers. l1_l2
    keras.utils. Progbar model_to_dot plot_model
    nn. convolution pool
    signal. inverse_stft inverse_stft_window_fn stft
""")
